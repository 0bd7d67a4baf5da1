//! Imports point one way, as `docs/design.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// Lowest first. A folder imports only from lower rows.
const ROWS: [&[&str]; 11] = [
    &["util"],
    &["hint"],
    &["backoff", "redirect"],
    &["attempt"],
    &["error", "telemetry"],
    &["body", "classify", "store"],
    &["buffer"],
    &["origin"],
    &["block", "breaker", "failover", "grpc", "hedge", "prepare", "resume", "retry", "throttle"],
    &["paginate", "reqwest", "standard"],
    &["config"],
];

/// The names from the crate's root to a module or an item.
type Name = Vec<String>;

/// One file's paths into the crate, outside its unit tests.
#[derive(Default)]
struct File {
    module: Name,
    children: BTreeSet<String>,
    imports: Vec<Name>,
    exports: BTreeMap<String, Name>,
}

impl File {
    fn absolute(&self, path: &[String]) -> Option<Name> {
        let ups = path.iter().take_while(|part| *part == "super").count();
        match path.first()?.as_str() {
            "crate" => Some(path[1..].to_vec()),
            "super" => Some([&self.module[..self.module.len() - ups], &path[ups..]].concat()),
            child if self.children.contains(child) => Some([&self.module, path].concat()),
            _ => None,
        }
    }
}

impl Visit<'_> for File {
    fn visit_item_use(&mut self, item: &ItemUse) {
        for path in paths(&item.tree) {
            let Some(name) = self.absolute(&path) else { continue };
            if !matches!(item.vis, Visibility::Inherited) {
                self.exports.insert(name.last().unwrap().clone(), name.clone());
            }
            self.imports.push(name);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let parts: Name = path.segments.iter().map(|part| part.ident.to_string()).collect();
        self.imports.extend(self.absolute(&parts).filter(|_| parts.len() > 1));
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.children.insert(item.ident.to_string());
    }
}

fn paths(tree: &UseTree) -> Vec<Name> {
    match tree {
        UseTree::Path(path) => {
            let prefixed = |rest| [vec![path.ident.to_string()], rest].concat();
            paths(&path.tree).into_iter().map(prefixed).collect()
        }
        UseTree::Name(leaf) if leaf.ident != "self" => vec![vec![leaf.ident.to_string()]],
        UseTree::Rename(leaf) => vec![vec![leaf.ident.to_string()]],
        UseTree::Group(group) => group.items.iter().flat_map(paths).collect(),
        UseTree::Name(_) | UseTree::Glob(_) => vec![Vec::new()],
    }
}

fn read(folder: &Path, module: &[String], files: &mut BTreeMap<Name, File>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let own = if stem == "mod" { module.to_vec() } else { [module, &[stem.into()]].concat() };
        if path.is_dir() {
            read(&path, &own, files);
        } else if path.extension().unwrap() == "rs" && !["lib", "tests"].contains(&stem) {
            let mut file = File { module: own.clone(), ..File::default() };
            file.visit_file(&syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap());
            files.insert(own, file);
        }
    }
}

fn source_files() -> BTreeMap<Name, File> {
    let mut files = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut files);
    assert!(files.values().map(|file| file.imports.len()).sum::<usize>() > files.len());
    files
}

/// The file that defines an item, through any re-exports.
fn home<'a>(files: &'a BTreeMap<Name, File>, item: &[String]) -> Option<&'a Name> {
    let file = (1..=item.len()).rev().find_map(|length| files.get(&item[..length]))?;
    match item.get(file.module.len()).and_then(|name| file.exports.get(name)) {
        Some(origin) => home(files, origin),
        // Naming a module is no import of any one file.
        None => (item.len() > file.module.len()).then_some(&file.module),
    }
}

#[test]
fn a_folder_imports_only_from_lower_rows_and_never_through_the_root() {
    let row = |name: &Name| ROWS.iter().position(|row| row.contains(&name[0].as_str()));
    let mut wrong = Vec::new();
    for (module, file) in &source_files() {
        assert!(row(module).is_some(), "{module:?} is in no row");
        let is_allowed =
            |to: &&Name| to[0] == module[0] || row(to).is_some() && row(to) < row(module);
        let forbidden = file.imports.iter().filter(|to| !is_allowed(to));
        wrong.extend(forbidden.map(|to| format!("{} -> {}", module.join("::"), to.join("::"))));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let files = source_files();
    let targets = |file: &File| -> BTreeSet<&Name> {
        let homes = file.imports.iter().filter_map(|item| home(&files, item));
        homes.filter(|home| **home != file.module).collect()
    };
    let mut left: BTreeMap<_, _> = files.iter().map(|(name, file)| (name, targets(file))).collect();
    // Whatever imports nothing that is left, or is imported by nothing, is in no circle.
    while let Some(free) = left.keys().copied().find(|name| {
        left[name].iter().all(|to| !left.contains_key(to))
            || left.values().all(|targets| !targets.contains(name))
    }) {
        left.remove(free);
    }
    let edges = left.iter().flat_map(|(from, targets)| targets.iter().map(move |to| (from, to)));
    let edges = edges.filter(|(_, to)| left.contains_key(*to));
    let edges: Vec<_> =
        edges.map(|(from, to)| format!("{} -> {}", from.join("::"), to.join("::"))).collect();
    assert!(edges.is_empty(), "{edges:#?}");
}
