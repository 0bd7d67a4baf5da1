//! `export` beside a loop of curl and jq: `cargo bench --package http-retry --bench export`.
//!
//! nginx serves the pages from files. GNU time measures each run, with its child processes.

#[path = "../../tests/support/process.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod process;

use process::{Daemon, free_port};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

const PAGE_SIZE: u64 = 1000;
const ROUNDS: usize = 3;

/// One curl and one jq for each page, which is the least that such a loop can start.
const LOOP: &str = r#"
next=0
while [ "$next" != null ]; do
  curl -sSf --retry 4 "$1?cursor=$next" | jq -c '.next, .items[]' > page
  read -r next < page
  tail -n +2 page
done > out
"#;

fn write_pages(folder: &Path, records: u64) {
    fs::create_dir(folder.join(records.to_string())).unwrap();
    for start in (0..records).step_by(PAGE_SIZE as usize) {
        let order = |id| {
            format!(
                r#"{{"id":{id},"customer":"customer-{id:07}","status":"open","tags":["a","b"],"cents":1250}}"#
            )
        };
        let items = Vec::from_iter((start..start + PAGE_SIZE).map(order)).join(",");
        let next = serde_json::json!(Some(start + PAGE_SIZE).filter(|next| *next < records));
        let page = format!(r#"{{"items":[{items}],"next":{next}}}"#);
        fs::write(folder.join(format!("{records}/{start}")), page).unwrap();
    }
}

fn nginx(folder: &Path, port: u16) -> Daemon {
    let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path tmp;"));
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}}
        http {{ access_log off; {} server {{ listen 127.0.0.1:{port}; root .;
            location / {{ try_files $uri/$arg_cursor =404; }} }} }}",
        temp_paths.join(" ")
    );
    fs::write(folder.join("nginx.conf"), config).unwrap();
    Daemon::start(
        Command::new("nginx").arg("-p").arg(folder).args(["-c", "nginx.conf", "-e", "stderr"]),
        port,
    )
}

/// Seconds by the clock, seconds of CPU, and the largest process's peak in KiB.
fn measure(folder: &Path, script: &str, url: &str) -> [f64; 3] {
    let mut time = Command::new("time");
    time.args(["-f", "%e %U %S %M", "-o", "usage", "bash", "-ec", script]);
    time.args([env!("CARGO_BIN_EXE_http-retry"), url])
        .current_dir(folder)
        .env("NO_PROXY", "127.0.0.1");
    assert!(time.stderr(Stdio::null()).status().expect("GNU time is installed").success());
    let usage = fs::read_to_string(folder.join("usage")).unwrap();
    let usage: Vec<f64> = usage.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
    [usage[0], usage[1] + usage[2], usage[3]]
}

fn main() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let (folder, export) = (folder.path(), r#"exec "$0" export "$1?cursor=0" --next cursor:/next"#);
    let _nginx = nginx(folder, port);
    let programs = [
        ("curl and jq", LOOP.to_owned()),
        ("`export > FILE`", format!("{export} > out")),
        ("`export -o FILE`", format!("{export} -o out")),
    ];
    println!(
        "| Records | Program | Time, best of {ROUNDS} | CPU | Peak memory |\n|---|---|---|---|---|"
    );
    for records in [100_000, 1_000_000] {
        write_pages(folder, records);
        let url = format!("http://127.0.0.1:{port}/{records}");
        let (mut best, mut expected) = ([[f64::MAX; 3]; 3], None);
        // In turns, so that a change in the machine's load meets all.
        for index in (0..programs.len()).cycle().take(ROUNDS * programs.len()) {
            let run = measure(folder, &programs[index].1, &url);
            best[index] = if run[0] < best[index][0] { run } else { best[index] };
            let output = fs::read_to_string(folder.join("out")).unwrap();
            assert_eq!(output.lines().count() as u64, records);
            assert!(*expected.get_or_insert_with(|| output.clone()) == output);
            fs::remove_file(folder.join("out")).unwrap();
        }
        for ((name, _), [time, cpu, kib]) in programs.iter().zip(best) {
            println!("| {records} | {name} | {time:.2} s | {cpu:.2} s | {:.1} MiB |", kib / 1024.0);
        }
    }
}
