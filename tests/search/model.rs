//! Random changes to files and to the index, against a plain scan of a model.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;

use crate::common::{Sandbox, flip_bit};

struct Model {
    dir: Sandbox,
    files: BTreeMap<String, String>,
    random: Rng,
}

impl Model {
    fn key(&mut self) -> String {
        format!("k{:03}", self.random.usize(..300))
    }

    fn lines(&mut self, count: usize) -> String {
        (0..count).map(|_| self.key() + "\n").collect()
    }

    fn new_name(&mut self) -> String {
        format!("{}f{}", ["", "d/", "d.e/"][self.random.usize(..3)], self.random.u32(..))
    }

    fn some_name(&mut self) -> String {
        self.files.keys().nth(self.random.usize(..self.files.len())).unwrap().clone()
    }

    fn add(&mut self) -> String {
        let (name, text) = (self.new_name(), self.lines(3));
        self.dir.write(&name, &text);
        self.files.insert(name.clone(), text);
        name
    }

    /// Makes one change, and returns the name of a file whose keys it could hide.
    fn change(&mut self) -> String {
        let (name, other) = (self.some_name(), self.some_name());
        match self.random.usize(..10) {
            0 => return self.add(),
            1 => {
                let line = self.lines(1);
                self.dir.append(&name, &line);
                self.files.get_mut(&name).unwrap().push_str(&line);
            }
            2 => {
                let text = self.lines(self.files[&name].lines().count());
                self.dir.rewrite_in_disguise(&name, &text);
                self.files.insert(name.clone(), text);
            }
            3 if name != other => {
                self.dir.swap(&self.dir.path(&name), &self.dir.path(&other));
                let theirs = self.files.insert(other.clone(), self.files[&name].clone());
                self.files.insert(name.clone(), theirs.unwrap());
            }
            4 if name != other => {
                fs::rename(self.dir.path(&other), self.dir.path(&name)).unwrap();
                let text = self.files.remove(&other).unwrap();
                self.files.insert(name.clone(), text);
            }
            5 if name != other => {
                fs::remove_file(self.dir.path(&other)).unwrap();
                self.files.remove(&other);
                return self.add();
            }
            6 | 7 => self.harm_index(),
            _ => drop(self.dir.index()),
        }
        name
    }

    fn harm_index(&mut self) {
        let files = self.dir.packs();
        let Some(file) = self.random.choice(&files) else { return };
        let len = fs::metadata(file).unwrap().len() as usize;
        match self.random.usize(..4) {
            0 => fs::write(file, vec![0; len]).unwrap(),
            1 => flip_bit(file, self.random.usize(..len * 8)),
            2 if file != &files[0] => self.dir.swap(file, &files[0]),
            _ => fs::remove_file(file).unwrap(),
        }
    }

    fn scan(&self, key: &str) -> String {
        let lines = self.files.iter().flat_map(|(name, text)| text.lines().map(move |l| (name, l)));
        lines.filter(|&(_, line)| line == key).map(|(name, _)| format!("{name}:{key}\n")).collect()
    }
}

fn run(seed: u64, files: usize, steps: usize) {
    println!("seed {seed}");
    let mut model =
        Model { dir: Sandbox::new(), files: BTreeMap::new(), random: Rng::with_seed(seed) };
    for _ in 0..files {
        model.add();
    }
    model.dir.index();
    let mut skipped = 0;
    for _ in 0..steps {
        let name = model.change();
        let held = model.files[&name].lines().last().unwrap().to_owned();
        for key in [held, model.key()] {
            let run = model.dir.run(&format!("find data {key} --stats")).prints(&model.scan(&key));
            assert_eq!(run.stat("segments"), model.files.len());
            skipped += run.stat("skipped");
        }
    }
    assert!(skipped > steps * files / 4, "the index was hardly used: {skipped} skips");
    model.dir.index();
    model.dir.run("find data absent").prints("").quiet();
}

#[test]
fn find_equals_a_scan_of_few_files() {
    (1..=2).for_each(|seed| run(seed, 25, 100));
}

#[test]
fn find_equals_a_scan_of_many_files() {
    run(3, 200, 100);
}
