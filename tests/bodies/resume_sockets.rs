//! Downloads from real servers, through a proxy that cuts connections.

use crate::cutter::cutter;
use crate::feed::{Feed, noise, read};
use crate::origin::{TAG, answer, range_start};
use crate::support::nginx::Nginx;
use crate::support::server::{Server, reply};
use crate::support::{get, headers, http1, http2, no_wait, request};
use flate2::{Compression, write::GzEncoder};
use http::Method;
use std::fs::{self, File};
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};
use tower::{Layer, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;
use tower_http_retry::{backoff::Schedule, buffer::BufferResponseLayer, resume::ResumeLayer};

const SIZE: usize = 500_000;

fn resume() -> ResumeLayer {
    ResumeLayer::new().schedule(Schedule::constant(Duration::ZERO))
}

/// nginx with an old `/file`, behind a proxy that cuts each connection after about 100 kB.
async fn cut_nginx(directives: &str) -> (Nginx, Server) {
    let nginx = Nginx::start("", directives);
    let mut file = File::create(nginx.path("www/file")).unwrap();
    file.write_all(&noise(SIZE)).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(1_000_000_000)).unwrap();
    let proxy = cutter(nginx.port, |number| 100_000 + number as u64).await;
    (nginx, proxy)
}

#[tokio::test]
async fn nginx_downloads_survive_cuts_by_tag_or_by_date() {
    for directives in ["", "etag off;"] {
        let (_nginx, proxy) = cut_nginx(directives).await;
        let client = resume().layer(no_wait().layer(http1()));
        let download = client.oneshot(get(&proxy.url("/file")));
        let download = tokio::spawn(async { read(download.await.unwrap()).await });
        assert!(download.await.unwrap().whole() == noise(SIZE));
        assert_eq!(proxy.connections(), 6);
    }
}

#[tokio::test]
async fn ranges_of_nginx_files_survive_cuts() {
    let (_nginx, proxy) = cut_nginx("").await;
    for (range, part) in
        [("1000-350000", 1000..350_001), ("7-", 7..SIZE), ("-250000", 250_000..SIZE)]
    {
        let mut request = get(&proxy.url("/file"));
        *request.headers_mut() = headers(&format!("range: bytes={range}"));
        let response = resume().layer(http1()).oneshot(request).await.unwrap();
        assert_eq!(response.status(), 206);
        assert!(read(response).await.whole() == noise(SIZE)[part]);
    }
}

#[tokio::test]
async fn nginx_without_ranges_is_read_again_and_skipped() {
    let (nginx, _) = cut_nginx("max_ranges 0;").await;
    let proxy = cutter(nginx.port, |number| 200_000 * number as u64).await;
    let response = resume().layer(http1()).oneshot(get(&proxy.url("/file"))).await.unwrap();
    assert!(read(response).await.whole() == noise(SIZE));
    assert_eq!(proxy.connections(), 3);
}

#[tokio::test]
async fn a_file_replaced_on_nginx_is_never_spliced() {
    let (nginx, proxy) = cut_nginx("").await;
    let response = resume().layer(http1()).oneshot(get(&proxy.url("/file"))).await.unwrap();
    fs::write(nginx.path("www/new"), vec![0; SIZE]).unwrap();
    fs::rename(nginx.path("www/new"), nginx.path("www/file")).unwrap();
    let read = read(response).await;
    assert!(read.error.unwrap().to_string().contains("the file has changed"));
    assert!(noise(SIZE).starts_with(&read.data));
}

#[tokio::test]
async fn stored_gzip_resumes_inside_decompression_and_gzip_on_the_fly_fails_clearly() {
    let cases = [
        ("rewrite ^ /file.gz break; add_header Content-Encoding gzip;", true),
        // Before 1.23, nginx answers these with a 200 whatever the range.
        ("gzip_static on;", true),
        ("gzip on; gzip_types *;", false),
    ];
    for (directives, resumes) in cases {
        let (nginx, _) = cut_nginx(directives).await;
        let proxy = cutter(nginx.port, |number| 110_000 * number as u64).await;
        let mut stored =
            GzEncoder::new(File::create(nginx.path("www/file.gz")).unwrap(), Compression::fast());
        stored.write_all(&noise(SIZE)).unwrap();
        stored.finish().unwrap();
        fs::write(nginx.path("www/file"), noise(SIZE + 1)).unwrap();

        let stack = ServiceBuilder::new().layer(DecompressionLayer::new()).layer(resume());
        let response = stack.service(http1()).oneshot(get(&proxy.url("/file"))).await.unwrap();
        let read = read(response).await;
        if resumes {
            assert!(read.whole() == noise(SIZE) && proxy.connections() >= 3);
        } else {
            assert!(read.error.unwrap().to_string().contains("no strong validator"));
        }
    }
}

#[tokio::test]
async fn an_http2_download_survives_a_cut_connection() {
    let server = Server::http(|_, request| {
        let start = range_start(request.headers()).unwrap_or(0);
        let lines = format!("{TAG} | content-range: bytes {start}-{}/{SIZE}", SIZE - 1);
        let body = Feed::of(noise(SIZE).slice(start..)).sized(SIZE - start);
        std::future::ready(answer(if start == 0 { 200 } else { 206 }, &lines, body))
    });
    let server = server.await;
    let proxy = cutter(server.address.port(), |_| 200_000).await;
    let client = resume().layer(no_wait().layer(http2()));
    assert!(read(client.oneshot(get(&proxy.url("/"))).await.unwrap()).await.whole() == noise(SIZE));
    assert!(proxy.connections() >= 3);
}

#[tokio::test]
async fn the_length_on_an_http2_head_or_304_is_not_a_missing_body() {
    for (method, status) in [(Method::HEAD, 200), (Method::GET, 304)] {
        let empty = move || reply(status, "content-length:10", "");
        let server = Server::http(move |_, _| std::future::ready(empty())).await;
        let client = resume().layer(BufferResponseLayer::new(100).layer(http2()));
        let response = client.oneshot(request(method, &server.url("/"), "")).await.unwrap();
        assert_eq!(crate::support::text(response).await, "");
    }
}
