//! Guessing which name was meant by a mistyped one.

/// The name nearest to `typed`, if it is one edit away, or two for a long name. Case is ignored.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |name: &str| strsim::damerau_levenshtein(&typed, &name.to_lowercase());
    let scored = names.into_iter().map(|name| (distance(name), name));
    let near = scored.filter(|(distance, name)| *distance <= if name.len() > 6 { 2 } else { 1 });
    near.min().map(|(_, name)| name)
}
