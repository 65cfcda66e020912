//! The files in remote/, joined into what `bash -s` is given.

use std::sync::LazyLock;

static PLACES: LazyLock<String> =
    LazyLock::new(|| compact(&[include_str!("../../remote/places.sh")]));
static BECOME: LazyLock<String> =
    LazyLock::new(|| compact(&[include_str!("../../remote/become.sh")]));
static LOAD: LazyLock<String> = LazyLock::new(|| compact(&[include_str!("../../remote/load.sh")]));
static SERVE: LazyLock<String> = LazyLock::new(|| {
    compact(&[
        include_str!("../../remote/base.sh"),
        include_str!("../../remote/turn.sh"),
        include_str!("../../remote/lease.sh"),
        include_str!("../../remote/table.sh"),
        include_str!("../../remote/change.sh"),
        include_str!("../../remote/queue.sh"),
        include_str!("../../remote/journal.sh"),
        include_str!("../../remote/facts.sh"),
        include_str!("../../remote/serve.sh"),
    ])
});

/// With `sudo`, it first turns into root if it has to and can.
pub fn script(sudo: Option<&str>) -> Vec<u8> {
    let (places, r#become, load, serve) = (&*PLACES, &*BECOME, &*LOAD, &*SERVE);
    let words = sudo.and_then(shlex::split).unwrap_or_default();
    let is_usable = !words.is_empty() && !words.concat().contains(char::is_control);
    let prelude = match is_usable {
        true => format!("{places}{become}become_root\n#\t{}\n", words.join("\t")),
        false => String::new(),
    };
    format!("{prelude}{places}{load}load {} && serve; exit\n{serve}", serve.len()).into_bytes()
}

/// Comments and indentation stay here: the script is sent with every session.
fn compact(files: &[&str]) -> String {
    let lines = files.iter().flat_map(|file| file.lines()).map(str::trim_start);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| [line, "\n"]).collect()
}
