//! Incremental runs of `export`.

use crate::export_found::{api, gunzip};
use crate::program::Folder;
use crate::site::{Site, Visit};
use serde_json::{Value, json};
use std::fs;
use std::sync::{Arc, Mutex};

const SINCE: &str = "--since-field /at --since-param since";

/// Each row's time, by its id. They are served by id, in pages of 5.
type Rows = Arc<Mutex<Vec<Value>>>;

fn text_param(visit: &Visit, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(visit.path.split_once('?')?.1.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn time(minute: u64) -> Value {
    json!(format!("2026-03-01T{:02}:{:02}:00+02:00", minute / 60, minute % 60))
}

fn counter(number: u64) -> Value {
    json!(1000 + number)
}

fn records(rows: &[Value]) -> Vec<Value> {
    rows.iter().enumerate().map(|(id, at)| json!({ "at": at, "id": id })).collect()
}

fn sorted(text: &str) -> Vec<Value> {
    let mut lines: Vec<Value> = text.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    lines.sort_by_key(|line| line["id"].as_u64());
    lines
}

/// `meanwhile` may change the rows before each request is answered.
async fn serve(rows: Rows, is_inclusive: bool, meanwhile: fn(usize, &mut Vec<Value>)) -> Site {
    api(move |visit| {
        let mut rows = rows.lock().unwrap();
        meanwhile(visit.number, &mut rows);
        let (since, after) = (text_param(visit, "since"), text_param(visit, "cursor"));
        let is_wanted = |record: &Value| {
            let at = Some(record["at"].to_string().trim_matches('"').to_owned());
            (at > since || is_inclusive && at == since)
                && record["id"].as_u64() > after.as_ref().map(|id| id.parse().unwrap())
        };
        let mut items: Vec<_> = records(&rows).into_iter().filter(is_wanted).collect();
        let next = (items.len() > 5).then(|| items[4]["id"].to_string());
        items.truncate(5);
        json!({ "items": items, "next_cursor": next })
    })
    .await
}

#[tokio::test]
async fn the_next_run_adds_what_is_new_also_at_the_boundary() {
    for (value, is_inclusive) in [(time as fn(_) -> _, true), (time, false), (counter, false)] {
        let rows = Rows::new((0..40).map(|id| value(id / 2 * 10)).collect::<Vec<_>>().into());
        let (site, folder) = (serve(rows.clone(), is_inclusive, |_, _| {}).await, Folder::new());
        let export = format!("export {} {SINCE} -o out", site.url("/?since=0"));
        folder.run(&export, 0).await.says("40 items new");
        let (first, requests) = (folder.read("out"), site.visits().len());

        rows.lock().unwrap().extend([value(190), value(200)]);
        folder.run(&export, 0).await.says("2 items new");
        assert!(site.visits().len() <= requests + 2 && folder.read("out").starts_with(&first));
        folder.run(&export, 0).await.says("0 items new");
        assert_eq!(sorted(&folder.read("out")), records(&rows.lock().unwrap()));
        assert_eq!(folder.names(), ["out", "out.since"]);
    }
}

#[tokio::test]
async fn a_record_that_changes_behind_the_reader_comes_next_time_and_replaces_its_key() {
    let rows = Rows::new((0..20).map(|id| time(id * 10)).collect::<Vec<_>>().into());
    let site = serve(rows.clone(), false, |request, rows| {
        if request == 3 {
            rows[1] = json!("2026-03-01T09:00:00.0001+02:00");
            rows.extend([2, 3, 4].map(|it| json!(format!("2026-03-01T09:00:00.000{it}+02:00"))));
        }
    });
    let (site, folder) = (site.await, Folder::new());
    let export = format!("export {} {SINCE} --key /id -o out.gz", site.url("/"));
    folder.run(&export, 0).await;
    folder.run(&export, 0).await.says("1 item new or changed");
    assert_eq!(sorted(&gunzip(&folder, "out.gz")), records(&rows.lock().unwrap()));
}

#[tokio::test]
async fn a_record_that_changes_between_two_tries_comes_next_time() {
    for value in [time, counter] {
        let rows = Rows::new((0..20).map(value).collect::<Vec<_>>().into());
        let (site, folder) = (serve(rows.clone(), false, |_, _| {}).await, Folder::new());
        let export = format!("export {} {SINCE} --key /id -o out", site.url("/"));
        folder.run(&format!("{export} --max-pages 2"), 1).await;
        rows.lock().unwrap()[1] = value(20);
        rows.lock().unwrap().extend((21..25).map(value));
        folder.run(&export, 0).await.says("going on after 10");
        folder.run(&export, 0).await.says("1 item new or changed");
        assert_eq!(sorted(&folder.read("out")), records(&rows.lock().unwrap()));
    }
}

#[tokio::test]
async fn no_kill_loses_or_doubles_a_record() {
    let rows = Rows::default();
    let (site, folder) = (serve(rows.clone(), false, |_, _| {}).await, Folder::new());
    let export = format!("export {} {SINCE} -o out", site.url("/"));
    for round in 0..8 {
        rows.lock().unwrap().extend((0..30).map(|it| time(round * 30 + it)));
        // The last of these leaves the program in the middle of merging.
        for words in ["so far", ["so far", "page 6"][round as usize % 2]] {
            folder.run_until(&export, words).await;
            if !folder.path("out.checkpoint").exists() {
                break;
            }
        }
        let before = fs::read(folder.path("out"));
        folder.run(&export, 0).await;
        // As a kill leaves it between the new state and the new file.
        if let Ok(before) = before {
            fs::write(folder.path("out"), before).unwrap();
            assert!(!folder.run(&export, 0).await.stderr.contains("everything"));
        }
        assert_eq!(sorted(&folder.read("out")), records(&rows.lock().unwrap()));
    }
}

#[tokio::test]
async fn a_file_or_a_state_that_does_not_fit_is_not_built_on() {
    let rows = Rows::new((0..8).map(time).collect::<Vec<_>>().into());
    let (site, folder) = (serve(rows.clone(), true, |_, _| {}).await, Folder::new());
    let export = format!("export {} {SINCE} -o out", site.url("/"));
    folder.run(&format!("{export} -H authorization:old"), 0).await;
    let (whole, state) = (folder.read("out"), folder.read("out.since"));
    assert!(state.contains(r#""format":"http-retry-since""#) && !state.contains("old"));

    fs::write(folder.path("out"), whole.lines().next().unwrap()).unwrap();
    folder.run(&export, 0).await.says("everything is fetched");
    assert_eq!(folder.read("out"), whole);
    fs::write(folder.path("out"), format!("{whole}# a note")).unwrap();
    folder.run(&export, 1).await.says("record 9 is not one line of JSON");
    fs::remove_file(folder.path("out")).unwrap();
    folder.run(&export, 0).await.says("everything is fetched");

    for other in ["-H x-tenant:b", "--query status=open"] {
        folder
            .run(&format!("{export} {other}"), 1)
            .await
            .says("out.since: it was made for another");
    }
    fs::write(folder.path("out.since"), state.replace("\"version\":1}\n", "\"version\":2}"))
        .unwrap();
    folder.run(&export, 1).await.says("version 2");
    assert_eq!(folder.read("out"), whole);
}

#[tokio::test]
async fn the_value_can_go_in_a_text_or_a_body_and_must_be_readable() {
    let site =
        api(|_| json!({ "items": [{ "at": 7, "n": "x" }, { "at": 8, "n": "y" }], "next": null }))
            .await;
    for (options, path, body) in [
        ("--since-param filter=at>{}", "/?filter=at%3E7", ""),
        (
            r#"--since-param /q/from -d {"q":{"from":0},"n":1.10}"#,
            "/",
            r#"{"q":{"from":7},"n":1.10}"#,
        ),
    ] {
        let folder = Folder::new();
        let export = format!("export {} --since-field /at {options} -o out", site.url("/"));
        folder.run(&export, 0).await;
        folder.run(&export, 0).await.says("0 items new");
        let visit = site.visits().pop().unwrap();
        assert_eq!((&*visit.path, &*visit.body), (path, body));
    }
    for (options, cause) in [
        ("--since-field /x --since-param s", "/x is missing"),
        ("--since-field /n --since-param s", "neither a number nor"),
        ("--since-field /at --since-param /s", "no field of -d"),
    ] {
        Folder::new()
            .run(&format!("export {} {options} -o out", site.url("/")), 1)
            .await
            .says(cause);
    }
}
