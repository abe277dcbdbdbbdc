//! Writing filters as tantivy flushes and merges.

use std::any::Any;
use std::collections::BTreeMap;

use fuzzyset::{Builder, Options};
use tantivy::indexer::DocIdMapping;
use tantivy::schema::{Field, Schema};
use tantivy::space_usage::ComponentSpaceUsage;
use tantivy::{
    HasLen, PluginMergeContext, PluginWriter, PluginWriterContext, Result, Segment, SegmentPlugin,
    SegmentReader, TantivyError,
};

use crate::{file, require_indexed};

/// Writes a filter of each chosen field's terms into every new segment.
///
/// Tantivy fixes an index's plugins when the index is created. Register this one with
/// [`IndexBuilder::register_plugin`](tantivy::IndexBuilder::register_plugin), and again with
/// [`Index::register_plugin`](tantivy::Index::register_plugin) each time the index is opened for
/// writing; an existing index gains filters only by being indexed anew. The fields and options may
/// differ from one opening to the next, and readers need no plugin.
///
/// Filters are built from the finished term dictionary, so they hold what the tokenizer made, and
/// a merge drops deleted terms. Building one holds a hash of each of the field's terms in memory,
/// outside the writer's budget.
#[derive(Clone, Debug)]
pub struct FuzzySetPlugin {
    fields: Vec<String>,
    options: Options,
}

impl FuzzySetPlugin {
    /// A plugin for the named fields, with a false-positive rate of 0.001.
    ///
    /// # Errors
    ///
    /// If a field is not in the schema, or is not indexed.
    pub fn new(schema: &Schema, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let fields = fields.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let plugin = Self { fields, options: Options::new() };
        plugin.fields_in(schema)?;
        Ok(plugin)
    }

    /// Builds filters with these options. The plugin sets the segment id and key schema itself.
    ///
    /// # Errors
    ///
    /// If an option is out of range.
    pub fn with_options(self, options: Options) -> Result<Self> {
        Builder::new(&options).map_err(|error| TantivyError::InvalidArgument(error.to_string()))?;
        Ok(Self { options, ..self })
    }

    fn fields_in(&self, schema: &Schema) -> Result<Vec<Field>> {
        let fields =
            self.fields.iter().map(|name| require_indexed(schema, schema.get_field(name)?));
        let mut fields = fields.collect::<Result<Vec<_>>>()?;
        fields.sort_unstable();
        fields.dedup();
        Ok(fields)
    }

    fn write(&self, segment: &Segment) -> Result<()> {
        file::write(segment, &self.fields_in(&segment.schema())?, &self.options)
    }
}

impl SegmentPlugin for FuzzySetPlugin {
    fn extensions(&self) -> &[&str] {
        &[file::EXTENSION]
    }

    fn create_writer(&self, _: &PluginWriterContext) -> Result<Box<dyn PluginWriter>> {
        Ok(Box::new(Flush(self.clone())))
    }

    fn merge(&self, context: PluginMergeContext) -> Result<()> {
        self.write(context.target_segment)
    }

    /// Unlike the default, does not fail for a segment that has lost its filters.
    fn space_usage(
        &self,
        segment: &SegmentReader,
    ) -> Result<BTreeMap<String, ComponentSpaceUsage>> {
        let len = file::slice(segment).map_or(0, |file| file.len());
        Ok([(file::EXTENSION.to_owned(), ComponentSpaceUsage::Basic(len.into()))].into())
    }
}

/// Ignores the documents, which are not yet tokenised, and waits for the term dictionary.
struct Flush(FuzzySetPlugin);

impl PluginWriter for Flush {
    fn serialize(self: Box<Self>, segment: &Segment, _: Option<&DocIdMapping>) -> Result<()> {
        self.0.write(segment)
    }

    fn mem_usage(&self) -> usize {
        0
    }

    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }
}
