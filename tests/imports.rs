//! The folders of `src` import in the order that docs/architecture.md gives, and so in no cycle.

use std::fs;
use std::path::Path;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The modules in the table of folders, from the top down.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table = page.split_once("## Folders").expect("the page has that heading").1;
    let cells = table.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    let name = Regex::new(r"`src/(\w+)").unwrap();
    cells.flat_map(|cell| name.captures_iter(cell).map(|found| found[1].to_owned())).collect()
}

/// The modules that the code at `path` names, its tests aside.
fn imports_of(path: &Path) -> Vec<String> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|it| imports_of(&it.unwrap().path()))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let import = Regex::new(r"crate::(?:\{([^}]*)|(\w+))").unwrap();
    let lists = import.captures_iter(&code).map(|found| found.extract::<1>().1[0]);
    let paths = lists.flat_map(|list| list.split(','));
    paths.map(|path| path.split("::").next().unwrap().trim().to_owned()).collect()
}

#[test]
fn a_folder_imports_only_from_those_below_it() {
    let layers = layers();
    let depth = |module: &str| layers.iter().position(|it| it == module).unwrap_or(layers.len());
    let mut upward = Vec::new();
    for entry in fs::read_dir(format!("{ROOT}/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        assert!(path.is_file() || depth(module) < layers.len(), "the table lacks {module}");
        let imports = imports_of(&path).into_iter().filter(|it| depth(it) < depth(module));
        upward.extend(imports.map(|import| format!("{module} imports {import}")));
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn a_types_methods_stand_in_the_file_that_defines_it() {
    let block = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    let mut strays = Vec::new();
    for path in glob::glob(&format!("{ROOT}/src/**/*.rs")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(&path).unwrap();
        for (_, [name]) in block.captures_iter(&text).map(|found| found.extract()) {
            if !Regex::new(&format!(r"\b(struct|enum) {name}\b")).unwrap().is_match(&text) {
                strays.push(format!("{name} in {}", path.display()));
            }
        }
    }
    assert_eq!(strays, [""; 0]);
}
