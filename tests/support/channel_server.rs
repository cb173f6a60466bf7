//! Serves a [`Channel`] over HTTP on loopback, with a login and with faults that a test turns on and off.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use super::channel::Channel;

/// What happens after the first half of a package's file. The index is always sent whole.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Transfer {
    #[default]
    Whole,
    Cut,
    /// The rest is sent when the test chooses another kind of transfer.
    Held,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub authorization: Option<String>,
}

#[derive(Default)]
struct State {
    authorization: Option<String>,
    transfer: Transfer,
    requests: Vec<Request>,
}

pub struct ChannelServer {
    /// `127.0.0.1:PORT`.
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl ChannelServer {
    pub fn new(channel: &Channel) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap().to_string(),
            state: Arc::default(),
        };
        let (directory, state) = (channel.directory.clone(), Arc::clone(&server.state));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (directory, state) = (directory.clone(), Arc::clone(&state));
                thread::spawn(move || answer(stream, &directory, &state));
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// From now on, a request without this `Authorization` header gets the status 401.
    pub fn require(&self, authorization: &str) {
        self.state().authorization = Some(authorization.to_owned());
    }

    pub fn set_transfer(&self, transfer: Transfer) {
        self.state().transfer = transfer;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// The paths of the requests for packages' files, sorted.
    pub fn package_requests(&self) -> Vec<String> {
        let paths = self.requests().into_iter().map(|request| request.path);
        let mut paths: Vec<_> = paths.filter(|path| is_package(path)).collect();
        paths.sort();
        paths
    }
}

fn is_package(path: &str) -> bool {
    path.ends_with(".conda")
}

fn answer(mut stream: TcpStream, directory: &Path, state: &Mutex<State>) -> io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().into_iter().flat_map(|line| line.split(' '));
    let (Some(method), Some(path)) = (words.next(), words.next()) else {
        return Ok(());
    };
    let authorization = head.iter().find_map(|line| line.strip_prefix("authorization: "));
    let is_allowed = {
        let mut state = state.lock().unwrap();
        state.requests.push(Request {
            path: path.to_owned(),
            authorization: authorization.map(str::to_owned),
        });
        state.authorization.is_none() || state.authorization.as_deref() == authorization
    };
    let (status, body) = match fs::read(directory.join(&path[1..])) {
        _ if !is_allowed => (401, Vec::new()),
        Ok(body) => (200, body),
        Err(_) => (404, Vec::new()),
    };
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status} Mock\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
    )?;
    if method == "HEAD" {
        return Ok(());
    }
    let (first, second) = body.split_at(length / 2);
    stream.write_all(first)?;
    let transfer = || Some(state.lock().unwrap().transfer).filter(|_| is_package(path));
    while transfer() == Some(Transfer::Held) {
        thread::sleep(Duration::from_millis(10));
    }
    if transfer() == Some(Transfer::Cut) {
        return Ok(());
    }
    stream.write_all(second)
}
