//! Which of the user's ssh options the guard passes on.

/// ssh's single-letter options that take a value.
const WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";
/// Options that would share, background or starve the guard's connection, or hide ssh's reasons.
const NOT_FOR_THE_GUARD: &str = "MSfnqvyE";

/// The options without [`NOT_FOR_THE_GUARD`], up to where ssh would take the rest for a command.
pub fn usable(options: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = options.iter();
    // A second `-t` would force a terminal, which echoes and mangles the helper's script.
    let mut has_t = false;
    while let Some(letters) = words.next().and_then(|word| word.strip_prefix('-')) {
        if letters == "-" {
            break;
        }
        let (switches, valued) =
            letters.split_at(letters.find(|c| WITH_VALUE.contains(c)).unwrap_or(letters.len()));
        let value = if valued.len() == 1 { words.next() } else { None };
        let is_kept = |&letter: &char| match letter {
            't' => !std::mem::replace(&mut has_t, true),
            _ => !NOT_FOR_THE_GUARD.contains(letter),
        };
        let mut word: String = switches.chars().filter(is_kept).collect();
        let keeps_value = !valued.starts_with(|c| NOT_FOR_THE_GUARD.contains(c));
        if keeps_value {
            word += valued;
        }
        if !word.is_empty() {
            kept.push(format!("-{word}"));
        }
        kept.extend(value.filter(|_| keeps_value).cloned());
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_options_that_would_hurt_the_guards_connection_are_dropped() {
        for (given, kept) in [
            (
                "-p,22,-A,-t,-o,ProxyCommand=nc -q 0 %h %p",
                "-p,22,-A,-t,-o,ProxyCommand=nc -q 0 %h %p",
            ),
            ("-p 2222,-i,-M", "-p 2222,-i,-M"),
            ("-M,-S,/x,-S/y,-qAfp,22", "-Ap,22"),
            ("-AS,/x,-4,-vv,-E,log", "-A,-4"),
            ("-A,", "-A"),
            ("-tt,-At", "-t,-A"),
        ] {
            let given: Vec<String> = given.split(',').map(Into::into).collect();
            assert_eq!(super::usable(&given).join(","), kept);
        }
    }
}
