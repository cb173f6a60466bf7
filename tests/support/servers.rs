//! Real servers for each kind of remote, on free loopback ports, and one mock that injects faults.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use tempfile::TempDir;

pub const TOKEN: &str = "token-for-tests";
pub const PASSWORD: &str = "password-for-tests";
const TLS: &str = "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem";

/// A remote, and the variables that log in to it. Dropping it kills its process.
pub struct Server {
    pub url: String,
    pub login: Vec<(&'static str, String)>,
    pub port: u16,
    directory: TempDir,
    process: Option<Child>,
    /// Sockets that the process makes outside `directory`, and leaves behind when it is killed.
    stray_sockets: Vec<PathBuf>,
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
        for socket in &self.stray_sockets {
            let _ = fs::remove_file(socket);
        }
    }
}

impl Server {
    fn new() -> Self {
        let [port] = free_ports();
        Self {
            url: String::new(),
            login: Vec::new(),
            port,
            directory: TempDir::new().unwrap(),
            process: None,
            stray_sockets: Vec::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// A directory remote that does not exist yet.
    pub fn directory() -> Self {
        let mut server = Self::new();
        server.url = server.path("data/cache").display().to_string();
        server
    }

    /// An HTTP remote. Anyone may read, and writing needs the token. It keeps its files in `data`, and `/moved/` redirects to `/cache/`.
    pub fn nginx() -> Self {
        Self::new().start_nginx("http", "")
    }

    /// Like [`Self::nginx`], with TLS. Its certificate is self-signed, and its login sets `SSL_CERT_FILE` to it.
    pub fn nginx_with_tls() -> Self {
        Self::nginx_with_certificate("FALSE")
    }

    /// `is_authority` is `TRUE` for the kind of certificate that `openssl req -x509` makes by default.
    pub fn nginx_with_certificate(is_authority: &str) -> Self {
        Self::new().with_certificate(is_authority).start_nginx("https", TLS)
    }

    /// nginx with TLS in front of another server on loopback. Its certificate is in `cert.pem`.
    pub fn tls_proxy(behind: u16) -> Self {
        let mut server = Self::new().with_certificate("TRUE");
        let port = server.port;
        server.url = format!("https://127.0.0.1:{port}");
        server.run_nginx(&format!(
            "server {{ listen 127.0.0.1:{port} {TLS}; location / {{ proxy_pass http://127.0.0.1:{behind}; }} }}"
        ));
        server
    }

    fn with_certificate(self, is_authority: &str) -> Self {
        let mut server = self;
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=loopback \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:{is_authority} -keyout key.pem -out cert.pem"
        );
        output(
            Command::new("openssl")
                .args(request.split_whitespace())
                .current_dir(server.path("")),
        );
        server
            .login
            .push(("SSL_CERT_FILE", server.path("cert.pem").display().to_string()));
        server
    }

    fn start_nginx(mut self, scheme: &str, tls: &str) -> Self {
        let port = self.port;
        self.url = format!("{scheme}://127.0.0.1:{port}/cache");
        self.login.push(("STACK_REMOTE_TOKEN", TOKEN.to_owned()));
        self.run_nginx(&format!(
            r#"map "$request_method $http_authorization" $refused {{ "PUT Bearer {TOKEN}" 0; ~^PUT 1; default 0; }}
            server {{
                listen 127.0.0.1:{port} {tls};
                root data; dav_methods PUT; create_full_put_path on; client_max_body_size 0;
                if ($refused) {{ return 401; }}
                rewrite ^/moved/(.*) /cache/$1 redirect;
            }}"#
        ));
        self
    }

    fn run_nginx(&mut self, site: &str) {
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log access.log; {} {site} }}",
            temporary.join(" ")
        );
        fs::write(self.path("nginx.conf"), config).unwrap();
        fs::create_dir(self.path("data")).unwrap();
        let mut command = Command::new("/usr/sbin/nginx");
        self.run(
            command
                .arg("-p")
                .arg(self.path(""))
                .args(["-e", "stderr", "-c", "nginx.conf"]),
        );
    }

    /// A Redis server. It is not a remote: Gloo's processes use it to find each other.
    pub fn redis() -> Self {
        let mut server = Self::new();
        let port = server.port.to_string();
        server.run(Command::new("redis-server").args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]));
        server
    }

    /// nginx in front of a registry, refusing large request bodies as many proxies do.
    pub fn proxy(registry: &Self, largest_body: &str) -> Self {
        let mut server = Self::new();
        let (port, behind) = (server.port, registry.port);
        server.url = format!("oci://127.0.0.1:{port}/team/cache");
        server.save_docker_login();
        server.run_nginx(&format!(
            "server {{ listen 127.0.0.1:{port}; client_max_body_size {largest_body};
                location / {{ proxy_pass http://127.0.0.1:{behind}; proxy_set_header Host $http_host; }} }}"
        ));
        // Tests look in `data` for what a remote has stored.
        fs::remove_dir(server.path("data")).unwrap();
        std::os::unix::fs::symlink(registry.path("data"), server.path("data")).unwrap();
        server
    }

    /// The requests that nginx has answered, as `METHOD PATH`.
    pub fn requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("access.log")).unwrap();
        log.lines()
            .filter_map(|line| Some(line.split('"').nth(1)?.rsplit_once(' ')?.0.to_owned()))
            .collect()
    }

    /// SeaweedFS, which keeps its files in `data`. Every port is named, because its defaults are fixed and not on loopback.
    pub fn s3() -> Self {
        let mut server = Self::new();
        let identities = serde_json::json!({"identities": [
            {"name": "ci", "credentials": [{"accessKey": "ci", "secretKey": PASSWORD}], "actions": ["Admin"]},
            {"name": "anonymous", "actions": ["Read"]},
        ]});
        fs::write(server.path("s3.json"), identities.to_string()).unwrap();
        fs::create_dir(server.path("data")).unwrap();
        let ports: [u16; 7] = free_ports();
        let names = [
            "filer.port",
            "filer.port.grpc",
            "master.port",
            "master.port.grpc",
            "volume.port",
            "volume.port.grpc",
        ];
        // No flag moves these out of `/tmp`.
        server.stray_sockets = [("filer", 1), ("master", 3), ("volume", 5), ("s3", 6)]
            .map(|(part, grpc)| PathBuf::from(format!("/tmp/seaweedfs-{part}-grpc-{}.sock", ports[grpc])))
            .into();
        let mut command = Command::new(tool("seaweedfs").join("bin/weed"));
        command
            .args([
                "-logtostderr",
                "server",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                "-dir=data",
                "-master.telemetry=false",
            ])
            .args([
                "-master.peers=none",
                "-master.volumeSizeLimitMB=1024",
                "-volume.max=32",
                "-volume.minFreeSpace=0",
            ])
            .args([
                "-s3",
                "-s3.config=s3.json",
                "-s3.port.iceberg=0",
                &format!("-s3.port={}", server.port),
            ])
            .args(["filer", "s3"].map(|part| format!("-{part}.localSocket={}", server.path(part).display())))
            .args(
                names
                    .iter()
                    .chain(&["s3.port.grpc"])
                    .zip(ports)
                    .map(|(name, port)| format!("-{name}={port}")),
            );
        server.run(&mut command);
        server.url = "s3://builds/team/cache".to_owned();
        server.login = vec![
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", server.port)),
            ("AWS_ACCESS_KEY_ID", "ci".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", PASSWORD.to_owned()),
        ];
        server.wait_until(|server| {
            server.s3_put("builds", "");
            server.s3_put("builds/ready", &"large enough to need a volume".repeat(1000))
        });
        server
    }

    /// Writes an object, or makes a bucket, with curl, so that the client under test is not involved.
    pub fn s3_put(&self, path: &str, content: &str) -> bool {
        let mut curl = Command::new("curl");
        curl.args([
            "-qsf",
            "--noproxy",
            "*",
            "--max-time",
            "20",
            "-X",
            "PUT",
            "--data-binary",
            content,
        ])
        .args([
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            &format!("ci:{PASSWORD}"),
        ])
        .args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "-H",
            "Content-Type: application/octet-stream",
        ])
        .arg(format!("http://127.0.0.1:{}/{path}", self.port));
        curl.output().unwrap().status.success()
    }

    /// Docker's registry, which needs a password for everything. It keeps its files in `data`.
    pub fn registry() -> Self {
        let server = Self::new();
        fs::write(
            server.path("htpasswd"),
            output(Command::new("htpasswd").args(["-Bbn", "ci", PASSWORD])),
        )
        .unwrap();
        server.start_registry("htpasswd: {realm: tests, path: htpasswd}")
    }

    /// The registry with token authentication. nginx is the token service, and gives one signed token for the password.
    pub fn registry_with_tokens() -> (Self, Self) {
        let (registry, mut service) = (Self::new(), Self::new());
        let openssl = |arguments: &str| {
            output(
                Command::new("openssl")
                    .args(arguments.split_whitespace())
                    .current_dir(registry.path("")),
            )
        };
        openssl("req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=tokens -keyout key.pem -out cert.pem");
        let encode = |bytes: &[u8]| base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(bytes);
        let certificate = STANDARD.encode(openssl("x509 -in cert.pem -outform DER"));
        let header = serde_json::json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]});
        let claims = serde_json::json!({"iss": "tests", "sub": "ci", "aud": "registry", "exp": 1_u64 << 33,
            "access": [{"type": "repository", "name": "team/cache", "actions": ["pull", "push"]}]});
        let message = [header, claims]
            .map(|part| encode(part.to_string().as_bytes()))
            .join(".");
        fs::write(registry.path("message"), &message).unwrap();
        let token = format!("{message}.{}", encode(&openssl("dgst -sha256 -sign key.pem message")));
        let (port, login) = (service.port, STANDARD.encode(format!("ci:{PASSWORD}")));
        service.run_nginx(&format!(
            r#"server {{ listen 127.0.0.1:{port};
                if ($http_authorization != "Basic {login}") {{ return 401; }}
                return 200 '{{"token": "{token}"}}'; }}"#
        ));
        let auth = format!(
            "token: {{realm: 'http://127.0.0.1:{port}/token', service: registry, issuer: tests, rootcertbundle: cert.pem}}"
        );
        (registry.start_registry(&auth), service)
    }

    fn start_registry(mut self, auth: &str) -> Self {
        let (port, data) = (self.port, self.path("data"));
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {data:?}}}, delete: {{enabled: true}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\nauth: {{{auth}}}\n"
        );
        fs::write(self.path("registry.yml"), config).unwrap();
        self.run(Command::new("docker-registry").args(["serve", "registry.yml"]));
        self.url = format!("oci://127.0.0.1:{port}/team/cache");
        self.save_docker_login();
        self
    }

    fn save_docker_login(&mut self) {
        let (host, auth) = (
            format!("127.0.0.1:{}", self.port),
            STANDARD.encode(format!("ci:{PASSWORD}")),
        );
        fs::write(
            self.path("config.json"),
            serde_json::json!({"auths": {host: {"auth": auth}}}).to_string(),
        )
        .unwrap();
        self.login = vec![("DOCKER_CONFIG", self.path("").display().to_string())];
    }

    fn run(&mut self, command: &mut Command) {
        let log = File::create(self.path("server.log")).unwrap();
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path(""))
            .current_dir(self.path(""));
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let process = command
            .spawn()
            .unwrap_or_else(|cause| panic!("{command:?}: {cause}; run scripts/install-tools test"));
        self.process = Some(process);
        self.wait_until(|server| TcpStream::connect(("127.0.0.1", server.port)).is_ok());
    }

    fn wait_until(&mut self, is_ready: impl Fn(&Self) -> bool) {
        let started = Instant::now();
        while !is_ready(self) {
            let has_ended = self.process.as_mut().unwrap().try_wait().unwrap().is_some();
            let log = || fs::read_to_string(self.path("server.log")).unwrap();
            assert!(
                !has_ended && started.elapsed() < Duration::from_secs(120),
                "the server did not start:\n{}",
                log()
            );
            thread::sleep(Duration::from_millis(50));
        }
    }
}

/// The prefix of one of the conda-forge environments.
pub fn tool(name: &str) -> PathBuf {
    super::conda(name)
}

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// They are below the ports that Linux gives to clients, so no connection takes one before its server has started.
pub fn free_ports<const N: usize>() -> [u16; N] {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    static USED: AtomicU32 = AtomicU32::new(0);
    // Test programs that run side by side start at different places.
    let start = std::process::id().wrapping_mul(997) % COUNT;
    let next = || (FIRST + (start + USED.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16;
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    [(); N].map(|()| std::iter::repeat_with(next).find(is_free).unwrap())
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Reads the request and never answers.
    Silent,
    /// Closes the connection without an answer.
    HangsUp,
    Status(u16),
    /// Answers with a web page.
    Garbage,
    /// Serves records, but closes the connection after half of an archive.
    Cuts,
    /// Like `Cuts`, but keeps the connection open.
    Stalls,
    /// Like `Stalls`, but sends the rest at five bytes per second.
    Drips,
}

/// Serves a directory remote over HTTP with one kind of fault. It does not support PUT.
pub struct Mock {
    pub url: String,
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    pub fn new(directory: &Path, fault: Fault) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, requests) = (
            listener.local_addr().unwrap().port(),
            Arc::<Mutex<Vec<String>>>::default(),
        );
        let (directory, seen) = (directory.to_owned(), Arc::clone(&requests));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (directory, seen) = (directory.clone(), Arc::clone(&seen));
                thread::spawn(move || answer(stream, &directory, fault, &seen));
            }
        });
        Self {
            url: format!("http://127.0.0.1:{port}"),
            port,
            requests,
        }
    }

    /// The paths of the requests so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn answer(mut stream: TcpStream, directory: &Path, fault: Fault, seen: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let head: Vec<String> = BufReader::new(&stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let path = head
        .first()
        .and_then(|line| line.split(' ').nth(1))
        .unwrap_or("/")
        .to_owned();
    seen.lock().unwrap().push(path.clone());
    let wait_for_client = |mut stream: TcpStream| stream.read_to_end(&mut Vec::new()).map(drop);
    let (status, body) = match fault {
        Fault::Silent => return wait_for_client(stream),
        Fault::HangsUp => return Ok(()),
        Fault::Status(status) => (status, Vec::new()),
        Fault::Garbage => (200, b"<html>Please sign in</html>".to_vec()),
        _ => fs::read(directory.join(&path[1..])).map_or((404, Vec::new()), |body| (200, body)),
    };
    write!(
        stream,
        "HTTP/1.1 {status} Mock\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    let (sent, rest) = body.split_at(if path.starts_with("/archives/") {
        body.len() / 2
    } else {
        body.len()
    });
    stream.write_all(sent)?;
    match fault {
        Fault::Stalls if !rest.is_empty() => wait_for_client(stream),
        Fault::Drips => {
            for byte in rest.chunks(1) {
                thread::sleep(Duration::from_millis(200));
                stream.write_all(byte)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
