//! As much of S3 as fuzzyset uses, on a local port, with faults to order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use percent_encoding::percent_decode_str;

/// The date of every object that is not [`Mock::backdate`]d, which is always recent.
const NEW: (&str, &str) = ("2100-01-01T00:00:00Z", "Fri, 01 Jan 2100 00:00:00 GMT");
const OLD: &str = "2020-01-01T00:00:00Z";

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// Empty for a listing.
    pub key: String,
    pub query: HashMap<String, String>,
    pub headers: HashMap<String, String>,
}

impl Request {
    pub fn is(&self, method: &str, ending: &str) -> bool {
        self.method == method && self.key.ends_with(ending)
    }
}

pub enum Fault {
    /// An error whose text quotes the request's headers, as S3's does.
    Status(u16, &'static str),
    /// No reply, until the client hangs up.
    Stall,
    /// Half of the reply's body.
    Cut,
    /// A reply that pays no heed to `If-Match`.
    IgnoreCondition,
}

type Hook = Arc<dyn Fn(&Request) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
struct State {
    objects: BTreeMap<String, (String, Arc<Vec<u8>>)>,
    old: BTreeSet<String>,
    parts: BTreeMap<(String, u32), Vec<u8>>,
    page_len: usize,
    log: Vec<Request>,
    hook: Option<Hook>,
}

#[derive(Clone)]
pub struct Mock {
    pub endpoint: String,
    state: Arc<Mutex<State>>,
}

struct Reply(u16, String, Vec<u8>);

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self {
            endpoint,
            state: Arc::new(Mutex::new(State { page_len: 1000, ..State::default() })),
        };
        let server = mock.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(stream));
            }
        });
        mock
    }

    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        self.state.lock().unwrap().put(key, bytes.as_ref().to_vec());
    }

    pub fn delete(&self, key: &str) {
        self.state.lock().unwrap().objects.remove(key).unwrap();
    }

    pub fn backdate(&self, key: &str) {
        self.state.lock().unwrap().old.insert(key.into());
    }

    /// The objects whose names have `piece` in them.
    pub fn objects(&self, piece: &str) -> Vec<(String, Arc<Vec<u8>>)> {
        let state = self.state.lock().unwrap();
        let chosen = state.objects.iter().filter(|(key, _)| key.contains(piece));
        chosen.map(|(key, (_, bytes))| (key.clone(), bytes.clone())).collect()
    }

    pub fn set_page_len(&self, len: usize) {
        self.state.lock().unwrap().page_len = len;
    }

    /// Calls `hook` before each request is answered.
    pub fn on_request(&self, hook: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) {
        self.state.lock().unwrap().hook = Some(Arc::new(hook));
    }

    /// Calls `action` before the first request that `is_chosen` picks is answered.
    pub fn once(
        &self,
        is_chosen: impl Fn(&Request) -> bool + Send + Sync + 'static,
        action: impl FnOnce() -> Option<Fault> + Send + 'static,
    ) {
        let action = Mutex::new(Some(action));
        self.on_request(move |request| {
            let action = action.lock().unwrap().take_if(|_| is_chosen(request));
            action?()
        });
    }

    /// Takes the requests that have come since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().log)
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut input = BufReader::new(stream.try_clone()?);
        loop {
            let lines = input.by_ref().lines().map_while(Result::ok);
            let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(request) = parse(&lines) else { return Ok(()) };
            let len = request.headers.get("content-length").map_or(0, |len| len.parse().unwrap());
            let mut body = vec![0; len];
            input.read_exact(&mut body)?;
            let hook = self.state.lock().unwrap().hook.clone();
            let (fault, mut request) = (hook.and_then(|hook| hook(&request)), request);
            self.state.lock().unwrap().log.push(request.clone());
            if let Some(Fault::IgnoreCondition) = fault {
                request.headers.remove("if-match");
            }
            let Reply(status, headers, body) = match fault {
                Some(Fault::Status(status, code)) => error(status, code, &request),
                Some(Fault::Stall) => return io::copy(&mut input, &mut io::sink()).map(drop),
                _ => self.state.lock().unwrap().answer(&request, body),
            };
            let head =
                format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
            stream.write_all(head.as_bytes())?;
            match fault {
                _ if request.method == "HEAD" => {}
                Some(Fault::Cut) => return stream.write_all(&body[..body.len() / 2]),
                _ => stream.write_all(&body)?,
            }
        }
    }
}

fn parse(lines: &[String]) -> Option<Request> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8().unwrap().into_owned();
    let mut words = lines.first()?.split(' ');
    let (method, target) = (words.next()?.to_owned(), words.next()?);
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
    Some(Request {
        method,
        key: decode(path[1..].split_once('/').map_or("", |(_bucket, key)| key)),
        query: pairs.map(|(name, value)| (name.into(), decode(&value.replace('+', " ")))).collect(),
        headers: headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
    })
}

fn error(status: u16, code: &str, request: &Request) -> Reply {
    let text =
        format!("<Error><Code>{code}</Code><Request>{:?}</Request></Error>", request.headers);
    Reply(status, String::new(), text.into())
}

fn xml(text: String) -> Reply {
    Reply(200, String::new(), text.into())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

impl State {
    fn put(&mut self, key: &str, bytes: Vec<u8>) -> String {
        let tag = format!("\"{:x}\"", xxhash_rust::xxh3::xxh3_64(&bytes));
        self.objects.insert(key.into(), (tag.clone(), bytes.into()));
        tag
    }

    fn answer(&mut self, request: &Request, body: Vec<u8>) -> Reply {
        let Request { method, key, query, headers } = request;
        let present = self.objects.get(key).cloned();
        let is_expected = |expected: &String| {
            present
                .as_ref()
                .is_none_or(|(tag, _)| tag.trim_matches('"') == expected.trim_matches('"'))
        };
        if !headers.get("if-match").is_none_or(is_expected)
            || headers.contains_key("if-none-match") && present.is_some()
        {
            return error(412, "PreconditionFailed", request);
        }
        let tagged = |tag: String| Reply(200, format!("ETag: {tag}\r\n"), Vec::new());
        match (&**method, present) {
            ("GET", _) if key.is_empty() => self.list(query),
            ("GET" | "HEAD", Some((tag, bytes))) => {
                let mut head = format!("ETag: {tag}\r\nLast-Modified: {}\r\n", NEW.1);
                let Some(range) = headers.get("range") else {
                    return Reply(200, head, bytes.to_vec());
                };
                let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
                let (first, end) =
                    (first.parse().unwrap(), bytes.len().min(last.parse::<usize>().unwrap() + 1));
                if first >= end {
                    return error(416, "InvalidRange", request);
                }
                head += &format!("Content-Range: bytes {first}-{}/{}\r\n", end - 1, bytes.len());
                Reply(206, head, bytes[first..end].to_vec())
            }
            ("PUT", _) if query.contains_key("partNumber") => {
                self.parts.insert((key.clone(), query["partNumber"].parse().unwrap()), body);
                tagged("\"part\"".into())
            }
            ("PUT", present) if present.is_some() || !headers.contains_key("if-match") => {
                tagged(self.put(key, body))
            }
            ("POST", _) if query.contains_key("uploads") => {
                xml("<Result><UploadId>1</UploadId></Result>".into())
            }
            ("POST", _) if query.contains_key("uploadId") => {
                let parts = self.parts.iter().filter(|((of, _), _)| of == key);
                let tag = self.put(key, parts.flat_map(|(_, bytes)| bytes).copied().collect());
                xml(format!("<Result><ETag>{tag}</ETag></Result>"))
            }
            ("POST", _) if query.contains_key("delete") => {
                let text = String::from_utf8(body).unwrap();
                let key = text.split_once("<Key>").unwrap().1.split_once("</Key>").unwrap().0;
                self.objects.remove(key);
                xml(format!("<DeleteResult><Deleted><Key>{key}</Key></Deleted></DeleteResult>"))
            }
            _ => error(404, "NoSuchKey", request),
        }
    }

    fn list(&self, query: &HashMap<String, String>) -> Reply {
        let text = |name: &str| query.get(name).map_or("", String::as_str);
        let (prefix, after) = (text("prefix"), text("continuation-token").max(text("start-after")));
        let mut entries = BTreeMap::new();
        for (key, (tag, bytes)) in self.objects.iter().filter(|(key, _)| key.starts_with(prefix)) {
            let (name, len) = (escape(key), bytes.len());
            let date = if self.old.contains(key) { OLD } else { NEW.0 };
            match key[prefix.len()..].find('/').filter(|_| query.contains_key("delimiter")) {
                Some(slash) => {
                    let folder = &key[..=prefix.len() + slash];
                    entries.insert(folder, format!("<CommonPrefixes><Prefix>{}</Prefix></CommonPrefixes>", escape(folder)))
                }
                // This is Azure's form, which has no quotes around a tag.
                None if query.contains_key("restype") => entries.insert(key, format!(
                    "<Blob><Name>{name}</Name><Properties><Last-Modified>{}</Last-Modified><Etag>{}</Etag>\
                     <Content-Length>{len}</Content-Length><Content-Type/></Properties></Blob>",
                    NEW.1,
                    tag.trim_matches('"')
                )),
                None => entries.insert(key, format!(
                    "<Contents><Key>{name}</Key><Size>{len}</Size><ETag>{tag}</ETag>\
                     <LastModified>{date}</LastModified></Contents>"
                )),
            };
        }
        let mut rest = entries.into_iter().filter(|(key, _)| *key > after);
        let mut page: Vec<_> = rest
            .by_ref()
            .take(self.page_len.min(text("max-keys").parse().unwrap_or(1000)))
            .collect();
        let token = rest.next().and(page.last()).map(|(last, _)| {
            format!("<NextContinuationToken>{}</NextContinuationToken>", escape(last))
        });
        page.sort_by_key(|(_, entry)| entry.starts_with("<Common"));
        let page: String = page.into_iter().map(|(_, entry)| entry).collect();
        match query.contains_key("restype") {
            true => xml(format!("<EnumerationResults><Blobs>{page}</Blobs></EnumerationResults>")),
            false => xml(format!(
                "<ListBucketResult>{page}{}</ListBucketResult>",
                token.unwrap_or_default()
            )),
        }
    }
}
