//! A request's fields as the lines that `read_request` in remote/serve.sh reads.

use serde::Serialize;
use serde_json::Value;

use crate::json;

/// One `#KEY=VALUE` for each field, or for each item of a list. None for a null or a false.
pub fn lines(fields: &impl Serialize) -> String {
    let fields = serde_json::to_value(fields).expect("a request is plain data");
    let mut text = String::new();
    for (key, value) in fields.as_object().into_iter().flatten() {
        let values = match value {
            Value::Null | Value::Bool(false) => &[],
            Value::Array(values) => values.as_slice(),
            value => std::slice::from_ref(value),
        };
        text.extend(values.iter().map(|value| format!("#{key}={}\n", one_line(value))));
    }
    text
}

/// Text travels as the inside of a JSON string, and the parts of a tuple between tabs.
fn one_line(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts.iter().map(one_line).collect::<Vec<_>>().join("\t"),
        Value::String(_) => {
            let quoted = json::line(value);
            quoted[1..quoted.len() - 1].to_owned()
        }
        _ => json::line(value),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};
    use std::process::Command;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::properties::{awkward_text, seeded};

    /// Prints each request back as JSON, if the helper would accept its holder from a stored lease.
    const ECHO: &str = r#"
        while read_request && is_text "$ask_holder"; do
            IFS=,
            printf '{"holder":"%s","force":"%s","entry":[%s],"note":[["%s","%s"]]}\n' \
                "$ask_holder" "$ask_force" "${ask_entries[*]}" \
                "${ask_notes[0]%%$'\t'*}" "${ask_notes[0]#*$'\t'}"
        done"#;

    fn through_the_helper(requests: &str) -> Vec<Value> {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(requests.as_bytes()).and_then(|()| input.rewind()).unwrap();
        let script =
            [include_str!("../../remote/base.sh"), include_str!("../../remote/serve.sh"), ECHO];
        let mut bash = Command::new("bash");
        let output = bash.arg("-c").arg(script.concat()).env("LC_ALL", "C").stdin(input).output();
        let output = String::from_utf8(output.unwrap().stdout).unwrap();
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn text() -> impl Strategy<Value = String> {
        let syntax =
            r##"(["'\\\t\n\r\x00\x7f\u{85}=*% ]|\n#end\n|\n#force=any|\$\(exit\)|\\u00|a)*"##;
        prop_oneof![syntax, awkward_text()]
    }

    fn request() -> impl Strategy<Value = Value> {
        let entries = prop::collection::vec(text().prop_map(|text| json!({"reason": text})), 0..3);
        (text(), prop::option::of(text()), entries, [text(), text()]).prop_map(
            |(holder, force, entry, note)| {
                json!({"holder": holder, "force": force, "entry": entry, "note": [note]})
            },
        )
    }

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn any_text_reaches_the_helper_whole_and_in_its_own_field_of_its_own_request(
            mut requests in prop::collection::vec(request(), 1..8),
        ) {
            let sent: String = requests.iter().map(|fields| lines(fields) + "#end\n").collect();

            for request in requests.iter_mut().filter(|request| request["force"].is_null()) {
                request["force"] = "".into();
            }
            prop_assert_eq!(through_the_helper(&sent), requests);
        }
    }
}
