//! `export` against Django REST framework and Graphene.

use crate::process::{Daemon, free_port};
use crate::program::Folder;
use std::path::Path;
use std::process::Command;

const QUERY: &str = "query Orders($size: Int, $from: String) {
  orders(first: $size, after: $from) {
    edges { node { number } }
    pageInfo { hasNextPage endCursor }
  }
}";

#[tokio::test]
async fn every_paginator_gives_all_230_orders_or_an_error() {
    let folder =
        Folder::new().with("query", QUERY).with("fragile", QUERY.replace("number", "fragile"));
    let (python, port) =
        (Path::new(env!("CARGO_TARGET_TMPDIR")).join("../venv/bin/python"), free_port());
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tool/servers/orders.py");
    let _django = Daemon::start(
        Command::new(python).arg(script).arg(port.to_string()).arg(folder.path("db")),
        port,
    );
    let export = async |rest: &str, code| {
        folder.run(&format!("export http://127.0.0.1:{port}/{rest}"), code).await
    };
    let orders = |before: &str, after: &str| -> String {
        (1..=230).map(|number| format!("{before}{{\"number\":{number}}}{after}\n")).collect()
    };

    for (path, strategies) in [
        ("by-number", &["url:/next", "number"][..]),
        ("by-offset", &["url:/next --total /count", "offset --query limit=70"]),
        ("by-cursor", &["url:/next"]),
    ] {
        for next in strategies {
            assert_eq!(
                export(&format!("{path} --items /results --next {next}"), 0).await.stdout,
                orders("", "")
            );
        }
        let found = export(path, 0).await.says("found --items /results --next url:/next");
        assert_eq!(found.stdout, orders("", ""));
        export(&format!("{path} --next link"), 1).await.says("try --next url:/next");
    }
    export("by-cursor --items /results --next number", 1).await.says("the same items again");

    let graphql = r#"graphql --items /data/orders/edges -d {"size":100} --graphql"#;
    assert_eq!(export(&format!("{graphql} query"), 0).await.stdout, orders("{\"node\":", "}"));
    let output = export(&format!("{graphql} fragile"), 1).await.says("order 150 is locked");
    assert_eq!(output.stdout.lines().count(), 100);
    export(&format!("{graphql} query --next link"), 1).await.says("pageInfo/hasNextPage is true");

    let counting = [
        ("number", "number"),
        ("number", "url:/next"),
        ("offset", "offset"),
        ("offset", "url:/next"),
    ];
    for (run, (by, next)) in counting.into_iter().enumerate() {
        let changing = |first: i32, last: u32| {
            format!("{first}/{last}/by-{by}?run={run}.{first} --items /results --next {next}")
        };
        for first in [4, -2] {
            let output = export(&changing(first, 230), 1).await.says("items have moved");
            assert_eq!(output.stdout.lines().count(), 100);
        }
        for first in [4, -2] {
            let keyed = changing(first, 230).replace("run=", "run=k") + " --key /number";
            assert_eq!(export(&keyed, 0).await.stdout, orders("", ""));
        }
        let grown = export(&changing(1, 233), 0).await.stdout;
        assert!(grown.starts_with(&orders("", "")) && grown.lines().count() == 233);
    }
}
