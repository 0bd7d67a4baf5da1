//! `fetch -L`.

use crate::fetch_continue::{SIZE, content, serve};
use crate::program::Folder;
use crate::server::reply;
use crate::site::Site;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[tokio::test]
async fn redirects_are_followed_only_on_request_and_not_for_ever() {
    let site = Site::new(|_| reply(302, "location: /", "moved")).await;
    let output = Folder::new().run(&format!("fetch {}", site.url("/")), 1).await;
    assert_eq!((&*output.says("-L follows").stdout, site.visits().len()), ("moved", 1));
    Folder::new().run(&format!("fetch -L {}", site.url("/")), 1).await.says("more than 20 times");
}

#[tokio::test]
async fn a_body_goes_along_unless_the_redirect_makes_a_get_of_it() {
    for (status, upload, second) in [
        (307, "-d x", "POST x"),
        (302, "-d x", "GET "),
        (308, "-T file", "PUT text"),
        (303, "-T file", "GET "),
    ] {
        let site = Site::new(move |visit| match visit.number {
            1 => reply(status, "location: /b", ""),
            _ => reply(200, "", format!("{} {}", visit.method, visit.body)),
        });
        let (site, folder) = (site.await, Folder::new().with("file", "text"));
        assert_eq!(
            folder.run(&format!("fetch -L {upload} {}", site.url("/")), 0).await.stdout,
            second
        );
    }
    let site = Site::new(|_| reply(307, "location: /b", "")).await;
    Folder::new()
        .run(&format!("fetch -L -T - {}", site.url("/")), 1)
        .await
        .says("cannot be read again");
}

#[tokio::test]
async fn an_expired_signed_url_is_resumed_through_the_first_and_gets_no_credentials() {
    let signed = Arc::new(AtomicUsize::new(0));
    let valid = signed.clone();
    let storage = Site::new(move |visit| {
        assert_eq!(visit.path, format!("/file?signature={}", valid.load(SeqCst)));
        assert_eq!(visit.header("x-api-key"), "");
        serve(visit, "etag: \"1\"", &content('a'), (visit.number < 3).then_some(SIZE / 4))
    });
    let storage = storage.await;
    let target = storage.url("/file?signature=");
    let api = Site::new(move |visit| {
        assert_eq!(visit.header("x-api-key"), "k");
        reply(302, &format!("location: {target}{}", signed.fetch_add(1, SeqCst) + 1), "")
    });
    let (api, folder) = (api.await, Folder::new());
    folder
        .run(&format!("fetch -L -H x-api-key:k -o file {}", api.url("/")), 0)
        .await
        .says("resuming");
    assert!(folder.read("file") == content('a'));
    assert_eq!((api.visits().len(), storage.visits().len()), (3, 3));
}

#[tokio::test]
async fn preconditions_and_content_headers_follow_a_write_to_another_origin() {
    let kept = [
        "if-none-match",
        "if-unmodified-since",
        "x-goog-if-generation-match",
        "content-md5",
        "content-encoding",
    ];
    let options = kept.map(|name| format!("-H {name}:v ")).concat() + "-H x-api-key:k -H cookie:c";
    for (status, value, body) in [(307, "v", "text"), (308, "v", "text"), (303, "", "")] {
        // The retry must be the same request as the attempt before it.
        let storage =
            Site::new(|visit| reply(if visit.number == 1 { 500 } else { 200 }, "", "")).await;
        let location = format!("location: {}", storage.url("/"));
        let api = Site::new(move |_| reply(status, &location, "")).await;
        let fetch = format!("fetch -L -T file {options} {}", api.url("/"));
        Folder::new().with("file", "text").run(&fetch, 0).await;
        assert_eq!(storage.visits().len(), 2);
        for visit in storage.visits() {
            assert_eq!((kept.map(|name| visit.header(name)), &*visit.body), ([value; 5], body));
            assert_eq!([visit.header("x-api-key"), visit.header("cookie")], [""; 2]);
        }
    }
}
