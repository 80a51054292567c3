//! An HTTP server on loopback whose answers a test scripts.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub enum Reply {
    Body(Vec<u8>),
    Status(u16),
    Redirect(String),
    /// Promises these bytes, sends half and hangs up.
    CutOff(Vec<u8>),
    /// Promises these bytes, sends half and waits for the client to leave.
    Stall(Vec<u8>),
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gets the path, and how often it was asked for before.
    pub fn start(answer: impl Fn(&str, usize) -> Reply + Send + Sync + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Server { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || serve(stream, &requests, &*answer));
            }
        });
        server
    }

    pub fn of_folder(folder: PathBuf) -> Server {
        Server::start(move |path, _| std::fs::read(folder.join(&path[1..])).map_or(Reply::Status(404), Reply::Body))
    }

    /// The head of each request so far, with the names of its headers in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: TcpStream,
    requests: &Mutex<Vec<String>>,
    answer: &dyn Fn(&str, usize) -> Reply,
) -> std::io::Result<()> {
    let mut lines = BufReader::new(stream.try_clone()?).lines().map_while(Result::ok);
    let head = lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let path = head.split(' ').nth(1).unwrap_or_default().to_owned();
    let earlier = {
        let mut requests = requests.lock().unwrap();
        requests.push(head);
        requests.iter().filter(|head| head.split(' ').nth(1) == Some(&path)).count() - 1
    };
    let reply = answer(&path, earlier);
    let (status, header, body, sent) = match &reply {
        Reply::Body(body) => (200, String::new(), &body[..], body.len()),
        Reply::CutOff(body) | Reply::Stall(body) => (200, String::new(), &body[..], body.len() / 2),
        Reply::Status(401) => (401, "WWW-Authenticate: Basic realm=\"test\"\r\n".to_owned(), &[][..], 0),
        Reply::Status(status) => (*status, String::new(), &[][..], 0),
        Reply::Redirect(to) => (302, format!("Location: {to}\r\n"), &[][..], 0),
    };
    write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n{header}Content-Length: {}\r\n\r\n", body.len())?;
    stream.write_all(&body[..sent])?;
    if matches!(reply, Reply::Stall(_)) {
        lines.for_each(drop);
    }
    Ok(())
}
