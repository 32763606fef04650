//! Imports run one way: a folder uses only those before it in its crate's list, and never the crate's root.

use std::fs;
use std::path::{Path, PathBuf};

/// A crate's `src`, and its top modules in order. Modules in one string, split by spaces, may not use each other.
const CRATES: &[(&str, &[&str])] = &[
    (
        "metrics2/src",
        &[
            "clock error",
            "record",
            "metric",
            "config",
            "snapshot",
            "encode",
            "sink",
            "system",
            "http bridge testing",
        ],
    ),
    (
        "queue-metrics/src",
        &[
            "model",
            "figures",
            "definitions",
            "ledger",
            "tables",
            "report",
            "views",
            "api",
            "events",
            "log",
            "http",
        ],
    ),
    (
        "queue-metrics/cli/src",
        &["args messages", "manual settings slurm", "feed", "state", "output", "replay serve"],
    ),
];

/// These show reports, and so may not look behind one.
const FORBIDDEN: [(&str, [&str; 2]); 2] =
    [("queue-metrics/src/views", ["ledger", "tables"]), ("queue-metrics/src/http", ["ledger", "tables"])];

#[test]
fn imports_run_one_way() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut faults = Vec::new();
    for (src, order) in CRATES {
        let root = ["lib.rs", "main.rs"]
            .map(|name| workspace.join(src).join(name))
            .into_iter()
            .find(|file| file.exists());
        let modules = modules_below(&root.unwrap(), &[]);
        assert!(modules.len() > order.len(), "{src} was not read");
        for (file, module, code) in modules {
            let file = file.strip_prefix(workspace).unwrap();
            let is_forbidden = |top: &str| {
                FORBIDDEN.iter().any(|(folder, tops)| file.starts_with(folder) && tops.contains(&top))
            };
            for top in tops_used(&module, &code) {
                if !may_use(order, &module[0], &top) || is_forbidden(&top) {
                    faults.push(format!("{} uses crate::{top}", file.display()));
                }
            }
            if rank(order, &module[0]).is_none() {
                faults.push(format!("{} has no place in the order", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_scan_sees_every_way_to_name_another_folder() {
    let code = without_tests_and_comments(
        "/// [`Doc`](crate::Doc)\n\
         use crate::{a::{X, Y}, b, Root};\n\
         use super::sibling::Z;\n\
         fn f() { $crate::c::g(super::super::d::H); } // crate::comment\n\
         #[cfg(test)]\nmod tests {\n    use crate::tested;\n}\n\
         #[cfg(all(test, loom))]\nuse crate::modelled;\n\
         pub(in crate::own) use super::super::{e, f::*};\n",
    );
    let used = tops_used(&["own".into(), "file".into()], &code);
    assert_eq!(used, ["a", "b", "Root", "c", "d", "own", "e", "f"]);

    let allowed = ["a", "b", "c", "d", "Root"].map(|top| may_use(&["a", "b c", "d"], "b", top));
    assert_eq!(allowed, [true, true, false, false, false]);
}

fn rank(order: &[&str], top: &str) -> Option<usize> {
    order.iter().position(|peers| peers.split(' ').any(|peer| peer == top))
}

/// What is not in the order is a name at the crate's root.
fn may_use(order: &[&str], user: &str, used: &str) -> bool {
    user == used || rank(order, used).zip(rank(order, user)).is_some_and(|(used, user)| used < user)
}

/// Each module that `file` declares outside tests, and all below those: its file, its path and its code.
fn modules_below(file: &Path, module: &[String]) -> Vec<(PathBuf, Vec<String>, String)> {
    let read = |file: &Path| without_tests_and_comments(&fs::read_to_string(file).unwrap());
    let is_folders_own = module.is_empty() || file.ends_with("mod.rs");
    let folder = if is_folders_own { file.parent().unwrap().to_owned() } else { file.with_extension("") };
    let mut modules = Vec::new();
    for line in read(file).lines() {
        let Some((_, name)) = line.strip_suffix(';').and_then(|line| line.split_once("mod ")) else {
            continue;
        };
        let flat = folder.join(format!("{name}.rs"));
        let child = if flat.exists() { flat } else { folder.join(name).join("mod.rs") };
        let path = [module, &[name.to_owned()]].concat();
        modules.extend(modules_below(&child, &path));
        modules.push((child.clone(), path, read(&child)));
    }
    modules
}

/// It relies on rustfmt: an item ends at a `;` or a `}` that is indented as its attribute is.
fn without_tests_and_comments(source: &str) -> String {
    let (mut code, mut lines) = (String::new(), source.lines());
    while let Some(line) = lines.next() {
        let text = line.trim_start();
        if text.starts_with("#[cfg(test)]") || text.starts_with("#[cfg(all(test,") {
            let indent = line.len() - text.len();
            lines.find(|line| {
                line.len() - line.trim_start().len() == indent && line.ends_with([';', '}', ','])
            });
        } else if !text.starts_with("//") {
            code += line.split(" // ").next().unwrap_or_default();
            code.push('\n');
        }
    }
    code
}

/// The first name of each path that starts at the crate's root, or climbs there from `module`.
fn tops_used(module: &[String], code: &str) -> Vec<String> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '*';
    let first_name =
        |path: &str| path.trim_start().chars().take_while(|&letter| is_in_name(letter)).collect::<String>();
    let mut tops = Vec::new();
    for (start, _) in
        code.char_indices().filter(|&(start, _)| !code[..start].ends_with(|it| is_in_name(it) || it == ':'))
    {
        let from_root = code[start..].strip_prefix("crate::");
        let Some(path) = from_root
            .or_else(|| module.iter().try_fold(&code[start..], |rest, _| rest.strip_prefix("super::")))
        else {
            continue;
        };
        tops.extend(Some(first_name(path)).filter(|name| !name.is_empty()));
        // Of a group, each member at its first level.
        let mut depth = 0;
        for (position, letter) in path.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            if depth == 0 {
                break;
            } else if depth == 1 && matches!(letter, '{' | ',') {
                tops.extend(Some(first_name(&path[position + 1..])).filter(|name| !name.is_empty()));
            }
        }
    }
    tops
}
