//! A host is sent only the code that its requests need.

use crate::rig::{Host, Relay};

#[test]
fn a_function_is_sent_once_with_the_first_request_that_needs_it() {
    let host = Host::new();
    let mut relay = Relay::start(&host, host.guard("ann", "acquire"));
    let defines = |text: &str, name: &str| text.contains(&format!("\n{name}() {{\n"));

    let survey = relay.next().unwrap();
    survey.answer();
    let take = relay.next().unwrap();
    take.answer();

    relay.finish().exits(0);
    assert!(defines(&survey.text, "read_lease") && !defines(&take.text, "read_lease"));
    assert!(!defines(&survey.text, "grant_lease") && defines(&take.text, "grant_lease"));
    for unneeded in ["end_lease", "start_freeze", "query_units", "inspect_closure"] {
        assert!(!defines(&survey.text, unneeded) && !defines(&take.text, unneeded), "{unneeded}");
    }
}
