//! `fetch --continue`.

use crate::program::Folder;
use crate::site::{Site, Visit, headers};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::Response;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use sha2::{Digest, Sha256};
use std::io;

/// Half of it is more than `fetch` buffers.
pub const SIZE: usize = 3 << 20;

type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;

pub fn content(letter: char) -> String {
    (0..SIZE / 8).map(|line| format!("{letter}{line:06}\n")).collect()
}

/// Honours `Range` and ignores `If-Range`. It may break off after so many bytes.
pub fn serve(visit: &Visit, head: &str, file: &str, cut: Option<usize>) -> Reply {
    let range = visit.header("range").strip_prefix("bytes=");
    let start = range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap());
    let (rest, size) = (&file[start..], file.len());
    let data = Frame::data(Bytes::from(rest[..cut.unwrap_or(rest.len())].to_owned()));
    // The pause lets the server write out what it has.
    let end = stream::iter(cut).then(|_| async {
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        Err(io::ErrorKind::ConnectionReset.into())
    });
    let mut response =
        Response::new(StreamBody::new(stream::iter([Ok(data)]).chain(end)).boxed_unsync());
    let mut head = format!("content-length: {} | {head}", rest.len());
    if range.is_some() {
        *response.status_mut() = http::StatusCode::PARTIAL_CONTENT;
        head += &format!(" | content-range: bytes {start}-{}/{size}", size - 1);
    }
    *response.headers_mut() = headers(&head);
    response
}

/// A first run that gets half of file `a`, and a second that must end with the whole of `expected`.
async fn twice(
    head: &'static str,
    later: impl Fn(&Visit) -> Reply + Send + Sync + 'static,
    expected: char,
) -> Vec<Visit> {
    let site = Site::new(move |visit| match visit.number {
        1 => serve(visit, head, &content('a'), Some(SIZE / 2)),
        _ => later(visit),
    });
    let (site, folder) = (site.await, Folder::new());
    let fetch = format!("fetch --continue --retries 0 -o file {}", site.url("/?key=s3cret"));
    folder.run(&fetch, 1).await;
    assert!(
        folder.names().iter().all(|name| name != "file" && !folder.read(name).contains("s3cret"))
    );
    folder.run(&fetch, 0).await;
    assert!(folder.read("file") == content(expected));
    assert_eq!(folder.names(), ["file"]);
    site.visits().split_off(1)
}

#[tokio::test]
async fn an_unchanged_file_is_continued() {
    for head in ["etag: \"1\"", "last-modified: Mon, 01 Jan 2024 00:00:00 GMT"] {
        let visits = twice(head, move |visit| serve(visit, head, &content('a'), None), 'a').await;
        assert!(visits.len() == 1 && visits[0].header("range").starts_with("bytes="));
        assert_eq!(visits[0].header("if-range"), head.split_once(": ").unwrap().1);
    }
}

#[tokio::test]
async fn a_part_of_another_or_an_unnamed_version_is_never_appended() {
    for head in ["etag: \"2\"", "x-none: 1"] {
        let visits =
            twice("etag: \"1\"", move |visit| serve(visit, head, &content('b'), None), 'b').await;
        assert_eq!((visits.len(), visits[1].header("range")), (2, ""));
    }
}

#[tokio::test]
async fn a_whole_new_file_replaces_the_old_part() {
    let without_range = |visit: &Visit| {
        let mut visit = visit.clone();
        visit.headers.remove("range");
        serve(&visit, "etag: \"2\"", &content('b'), None)
    };
    assert_eq!(twice("etag: \"1\"", without_range, 'b').await.len(), 1);
}

#[tokio::test]
async fn without_a_strong_validator_it_starts_over() {
    let young =
        "last-modified: Mon, 01 Jan 2024 00:00:00 GMT | date: Mon, 01 Jan 2024 00:00:01 GMT";
    for head in ["etag: W/\"1\"", young, "x-none: 1"] {
        let visits = twice(head, move |visit| serve(visit, head, &content('b'), None), 'b').await;
        assert_eq!(visits[0].header("range"), "");
    }
}

#[tokio::test]
async fn a_cut_download_that_cannot_be_resumed_starts_again() {
    let run = async |options: &str, first: &'static str, later: &'static str| {
        let site = Site::new(move |visit| match visit.number {
            1 => serve(visit, first, &content('a'), Some(SIZE / 2)),
            _ => serve(visit, later, &content('b'), None),
        });
        let (site, folder) = (site.await, Folder::new());
        folder
            .run(&format!("fetch {options} -o file {}", site.url("/")), 0)
            .await
            .says("starting again");
        assert!(folder.read("file") == content('b') && folder.names() == ["file"]);
    };
    for options in ["", "--continue"] {
        tokio::join!(
            run(options, "etag: W/\"1\"", "etag: W/\"1\""),
            run(options, "content-type: application/zip", ""),
            run(options, "etag: \"1\"", "etag: \"2\""),
        );
    }
}

#[tokio::test]
async fn a_download_starts_again_only_within_its_limits() {
    let run = async |options: &str, head: &'static str, requests: usize| {
        let site = Site::new(move |visit| match visit.header("range") {
            "" => serve(visit, head, &content('a'), Some(SIZE / 2)),
            _ => Response::builder().status(500).body(UnsyncBoxBody::default()).unwrap(),
        });
        let (site, folder) = (site.await, Folder::new());
        folder.run(&format!("fetch --retries 1 {options} {}", site.url("/")), 1).await;
        assert_eq!((site.visits().len(), folder.names().len()), (requests, 0), "{options} {head}");
    };
    tokio::join!(
        run("-o file", "", 2),
        run("-o file", "retry-after: 900", 1),
        run("-o file -d x", "", 1),
        run("", "", 1),
        // The resume has had its retry.
        run("-o file", "etag: \"1\"", 3),
    );
}

#[tokio::test]
async fn a_page_that_is_cut_while_it_is_screened_is_resumed() {
    let head = "etag: \"1\" | content-type: text/html";
    let site =
        Site::new(move |visit| serve(visit, head, &content('a'), (visit.number < 3).then_some(9)));
    let site = site.await;
    assert!(Folder::new().run(&format!("fetch {}", site.url("/")), 0).await.stdout == content('a'));
    assert_eq!(site.visits()[2].header("range"), "bytes=18-");
}

#[tokio::test]
async fn a_checkpoint_as_the_release_57dfba5_wrote_it_is_continued() {
    let site = Site::new(|visit| serve(visit, "etag: \"1\"", &content('a'), None)).await;
    let checkpoint = r#"{"format":"http-retry-fetch","state":{"encoding":null,"size":3145728,"url":"DIGEST","validator":"\"1\""},"version":1}"#;
    let digest = format!("{:x}", Sha256::digest(site.url("/")));
    let folder = (Folder::new().with("file.part", &content('a')[..1000]))
        .with("file.checkpoint", checkpoint.replace("DIGEST", &digest));
    folder.run(&format!("fetch --continue -o file {}", site.url("/")), 0).await.says("at byte 999");
    assert!(folder.read("file") == content('a') && site.visits().len() == 1);
}
