//! What all commands share.

use crate::program::Folder;
use crate::server::{Server, reply};
use crate::site::Site;

/// Each command for one URL, with its exit codes for a failed request and for a mistake.
pub fn commands(url: &str) -> (Folder, [(String, i32, i32); 3]) {
    let commands = [
        (format!("fetch {url}"), 1, 1),
        (format!("export {url} --items '' --next link"), 1, 1),
        ("crawl urls.txt --out out".to_owned(), 1, 2),
    ];
    (Folder::new().with("urls.txt", url), commands)
}

#[tokio::test]
async fn it_has_a_version_and_completions() {
    let (folder, version) = (Folder::new(), env!("CARGO_PKG_VERSION"));
    assert_eq!(folder.run("--version", 0).await.stdout, format!("http-retry {version}\n"));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = folder.run(&format!("completions {shell}"), 0).await.stdout;
        assert!(["graphql", "robots", "continue"].iter().all(|option| script.contains(option)));
    }
    folder.run("download", 2).await.says("unrecognized subcommand");
}

#[tokio::test]
async fn headers_come_from_arguments_and_files_and_there_is_a_user_agent() {
    let site = Site::new(|_| reply(200, "", "[]")).await;
    let (folder, commands) = commands(&site.url("/"));
    let folder = folder.with("h", "\u{feff}Authorization: Bearer a:b \r\n\r\n # note\r\nx-b:2");
    for (command, ..) in commands {
        folder.run(&format!("{command} -H @h -H x-c:3"), 0).await;
        let visit = site.visits().pop().unwrap();
        let sent = ["authorization", "x-b", "x-c"].map(|name| visit.header(name));
        assert_eq!(sent, ["Bearer a:b", "2", "3"]);
        assert!(visit.header("user-agent").starts_with("http-retry/"));
    }
}

#[tokio::test]
async fn bad_options_and_files_are_named_before_any_request() {
    let site = Site::new(|_| reply(200, "", "[]")).await;
    let (folder, commands) = commands(&site.url("/"));
    let folder = (folder.with("h", "a: 1\nBearer s3cret\n").with("wide", b"a\0:\0"))
        .with("empty", "\n")
        .with("typo", "[retry]\nmax_retires = 2")
        .with("unitless", "[timeouts]\nattempt = 5")
        .with("broken", "[retry]\n\nmax_retries: 2");
    for (command, _, code) in commands {
        for (options, cause) in [
            ("-H @h", "h, line 2: a header must be"),
            ("-H @wide", "UTF-8"),
            ("-H @empty", "empty holds no header"),
            ("-H @absent", "cannot read absent"),
            ("--config typo", "max_retires"),
            ("--config unitless", "timeouts.attempt"),
            ("--config broken", "broken, line 3"),
            ("--timeout 0", "a time above zero"),
            ("--rate 0/m", "a rate above zero"),
            ("--rate fast", "a rate above zero"),
            ("--retries many", "--retries"),
        ] {
            let output = folder.run(&format!("{command} {options}"), code).await.says(cause);
            assert!(!output.stderr.contains("s3cret"));
        }
    }
    assert!(site.visits().is_empty());
}

#[tokio::test]
async fn retries_come_from_the_flag_or_else_from_the_file() {
    let site = Site::new(|_| reply(500, "", "")).await;
    let (folder, commands) = commands(&site.url("/"));
    let folder = folder.with("c.toml", "\u{feff}[retry]\r\nmax_retries = 1\r\n");
    for (command, code, _) in commands {
        for (flag, attempts) in [("", 2), ("--retries 0", 1)] {
            let before = site.visits().len();
            folder.run(&format!("{command} --config c.toml {flag}"), code).await;
            assert_eq!(site.visits().len() - before, attempts, "{command} {flag}");
        }
    }
    let folder = folder.with("c.toml", "[breaker]\nfailure_threshold = 2");
    let output = folder.run("crawl urls.txt --out out --config c.toml --retries 0", 1).await;
    output.says("breaker.failure_threshold does not apply");
}

#[tokio::test]
async fn the_timeout_ends_a_silent_attempt() {
    let silent = Server::tcp(|_, stream| async move {
        let _open = stream;
        std::future::pending().await
    });
    let silent = silent.await;
    let (folder, commands) = commands(&silent.url("/"));
    for (command, code, _) in commands {
        folder.run(&format!("{command} --timeout 0.2 --retries 0"), code).await.says("timed out");
    }
}

#[tokio::test]
async fn a_long_wait_is_told_with_its_reason() {
    let limited = Site::new(|_| reply(429, "retry-after: 100", "")).await;
    let (folder, commands) = commands(&limited.url("/"));
    for (command, ..) in commands {
        let line = folder.run_until(&command, "retrying in").await;
        assert!(line.contains("429"), "{line}");
    }
    let quota = "link: </b>; rel=next | x-ratelimit-remaining: 0 | x-ratelimit-reset: 90";
    let used_up = Site::new(move |_| reply(200, quota, "[1]")).await;
    let export = format!("export {} --items '' --next link", used_up.url("/"));
    assert!(folder.run_until(&export, "waiting").await.contains("quota is used up"));
    assert_eq!(used_up.visits().len(), 1);
}

#[tokio::test]
async fn the_rate_holds_the_second_request_back() {
    let site = Site::new(|_| reply(200, "link: </b>; rel=next", "[1]")).await;
    let export = format!("export {} --items '' --next link --rate 1/m", site.url("/"));
    Folder::new().run_until(&export, "waiting to keep to the rate limit").await;
    assert_eq!(site.visits().len(), 1);

    let site = Site::new(|_| reply(200, "", "")).await;
    let (folder, start) =
        (Folder::new().with("urls", site.list("/a /b /c")), std::time::Instant::now());
    folder.run("crawl urls --out out --rate 2", 0).await;
    assert!(start.elapsed().as_secs_f64() >= 1.0);
}

#[tokio::test]
async fn a_redirect_is_followed_after_its_retry_after() {
    let follow = async |index: usize, flag| {
        let site = Site::new(|visit| match visit.number {
            1 => reply(302, "location: /b | retry-after: 2", ""),
            _ => reply(200, "", "[]"),
        });
        let site = site.await;
        let (folder, commands) = commands(&site.url("/a"));
        folder
            .run(&format!("{} {flag}", commands[index].0), 0)
            .await
            .says("waiting 2.0s: a redirect");
        assert_eq!(site.paths(), ["/a", "/b"]);
        assert!(site.shortest_gap().as_secs() >= 2);
    };
    tokio::join!(follow(0, "-L"), follow(1, ""), follow(2, ""));
}
