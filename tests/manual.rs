//! The manual's links work in the repository and in rustdoc, and no page is left out.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).expect(path)
}

/// Each page's text, by its name without `.md`.
fn pages() -> BTreeMap<String, String> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let page =
        |file: String| Some((file.strip_suffix(".md")?.into(), read(&format!("docs/{file}"))));
    names.filter_map(page).collect()
}

fn anchors(page: &str) -> impl Iterator<Item = String> {
    page.lines().filter(|line| line.starts_with('#')).map(|heading| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        format!("#{}", words.replace(|c: char| !c.is_alphanumeric() && c != '-', ""))
    })
}

#[test]
fn every_page_is_in_rustdoc_and_in_the_readme() {
    let (library, readme, pages) = (read("src/lib.rs"), read("README.md"), pages());
    assert!(pages.contains_key("recipes"));
    for name in pages.keys() {
        assert!(library.contains(&format!(r#"{}: "{name}.md""#, name.replace('-', "_"))), "{name}");
        assert!(readme.contains(&format!("(docs/{name}.md)")), "{name}");
    }
}

#[test]
fn a_link_between_pages_leads_to_the_same_heading_in_both_places() {
    let (pages, for_rustdoc) = (pages(), read("src/manual-links.md"));
    let definition = regex::Regex::new(r"(?m)^\[(.+)\]: ([a-z-]+)\.md(.*)$").unwrap();
    let links: Vec<_> = pages.values().flat_map(|page| definition.captures_iter(page)).collect();
    assert!(!links.is_empty());
    for (line, [label, page, anchor]) in links.iter().map(|link| link.extract()) {
        assert!(anchor.is_empty() || anchors(&pages[page]).any(|it| it == anchor), "{line}");
        let twin = format!("[{label}]: crate::_documentation::{}{anchor}", page.replace('-', "_"));
        assert!(for_rustdoc.lines().any(|it| it == twin), "src/manual-links.md lacks {twin}");
    }
}

#[test]
fn no_page_links_to_another_inline_since_rustdoc_could_not_follow() {
    let inline = regex::Regex::new(r"\]\([a-z-]+\.md").unwrap();
    for (name, page) in pages() {
        assert!(!inline.is_match(&page), "{name}.md");
    }
}
