//! One `ssh -L`, to another port number, through a real sshd on loopback.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Child;

use super::server::{APP, AS_BROWSER, Reply, Serve, name_of, send_to};
use crate::world::{World, conda_forge, write};

/// Dropping it ends the client, and the server ends with its connection.
struct Tunnel(Child);

impl Tunnel {
    /// Leads `local` to `remote`. The server has a key of its own, and takes only that.
    fn open(world: &World, local: u16, remote: u16) -> Self {
        let bin = conda_forge("openssh");
        // Their settings cannot hold the space in the world's path.
        let folder = tempfile::tempdir().unwrap();
        let at = folder.path().display();
        let run =
            |program: &str, words: &str| world.command(folder.path(), bin.join(program), words);
        run("ssh-keygen", "-q -t ed25519 -N '' -f key").ok();
        let settings = format!(
            "HostKey {at}/key\nAuthorizedKeysFile {at}/key.pub\nStrictModes no\nPasswordAuthentication no\n"
        );
        write(folder.path().join("sshd_config"), &settings);

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let options = format!(
            "-F none -i key -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=known \
             -p {port} -L {local}:localhost:{remote} 127.0.0.1 'echo open; cat'"
        );
        let mut client = Self(run("ssh", &options).spawn());

        // sshd needs this folder only if it runs as root, who can make it.
        let _ = fs::create_dir_all("/var/empty");
        // As under inetd, so that no daemon can be left behind.
        let (socket, _) = listener.accept().unwrap();
        let socket = File::from(std::os::fd::OwnedFd::from(socket));
        let mut sshd = run("sshd", &format!("-i -e -f {at}/sshd_config")).command;
        let mut server = sshd.stdin(socket.try_clone().unwrap()).stdout(socket).spawn().unwrap();
        // It holds the socket, and so would keep the client waiting for a server that has failed.
        drop(sshd);
        std::thread::spawn(move || server.wait());

        let mut line = String::new();
        BufReader::new(client.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "open\n");
        client
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "slow: installs OpenSSH"]
fn one_forwarded_port_gives_the_page_and_every_sandbox() {
    let settings = "[sandbox.ports]\nPORT = 3000\n[processes]\nweb = { run = 'perl app.pl $PORT', port = 'PORT' }\n";
    let world = World::new(&[("infra.toml", settings), APP]);
    let [a, b] = ["a", "b"].map(|branch| world.sandbox(branch));
    let serve = Serve::start(&world, "");
    let local = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let _tunnel = Tunnel::open(&world, local, serve.port);
    let request = |host: &str, line: &str, headers: &str| {
        Reply::read(&mut send_to(local, host, line, headers))
    };

    let [name_a, name_b] = [&a, &b].map(|sandbox| name_of(sandbox, "web"));
    request(name_b, "GET /", "").is(200, "b ");
    let reply = request(name_a, "GET /?Location:http://localhost:3000/in", "").is(200, "a ");
    assert_eq!(reply.header("location").unwrap(), format!("http://{name_a}:{local}/in"));
    assert!(reply.body.contains(&format!("x-forwarded-port: {local}")));

    world.berth(&b.dir, "stop").ok();
    request(name_b, "GET /", AS_BROWSER).is(503, &format!("http://localhost:{local}/start#"));
    request("localhost", "GET /", "").is(200, "<title>berth");
    let as_page =
        format!("Authorization: Bearer {}\r\nOrigin: http://localhost:{local}\r\n", serve.token);
    request("localhost", &format!("POST /api/sandboxes/{}/start", b.project), &as_page).is(200, "");
    request(name_b, "GET /", "").is(200, "b ");
}
