//! Having a system say what a switch to it would do.

use crate::fleet::Destination;
use crate::lease::Host;
use crate::task::{self, Task};

pub struct DryActivation {
    pub status: i32,
    /// Without colours.
    pub output: String,
}

impl DryActivation {
    /// Runs `command` through `login`. That takes no lease, and keeps no deploy waiting.
    pub async fn run(
        host: &mut Host,
        login: &Destination,
        command: String,
    ) -> Result<Self, String> {
        if host.is_activating() {
            // It would take the switch's lock, and could make that activation fail.
            return Err("an activation is under way".to_owned());
        }
        let password = task::password_for(host, login, &command);
        let task = Task { password, changes_host: false, ..Task::new(vec![command]) };
        let mut output = Vec::new();
        let ended = task::run(host, login, &task, |_, _, text| output.extend(text)).await;
        let output = anstream::adapter::strip_str(&String::from_utf8_lossy(&output)).to_string();
        Ok(Self { status: ended.map_err(|why| why.to_string())?.statuses[0], output })
    }
}
