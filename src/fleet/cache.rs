//! The nodes of a flake that is slow to evaluate, kept while its contents and arguments are the same.
//!
//! A stale address would lease the wrong host. So Nix itself says what the flake is, before every
//! use, and both before and after an evaluation that is to be kept.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Flake;
use super::store;
use crate::child::output_of;
use crate::state::{self, FORMAT_VERSION};

/// Asking Nix what the flake is costs about as much as a quicker evaluation.
const SLOW: Duration = Duration::from_millis(500);

/// What is known of one request to one flake.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    is_slow: bool,
    kept: Option<Kept>,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    fingerprint: String,
    result: Value,
}

/// The result of `evaluation`, which applies the Nix function `reader` to `flake`.
pub async fn result_of(
    flake: &Flake,
    reader: &str,
    evaluation: impl Future<Output = Result<Value>>,
) -> Result<Value> {
    let request = [flake.identity(), reader.to_owned()].into_iter().chain(flake.nix_args.clone());
    let file = state::path("nodes").join(state::key(request)).with_extension("json");
    let record = state::read::<Record>(&file);
    let is_quick = record.as_ref().is_some_and(|record| !record.is_slow);
    let before = if is_quick { None } else { fingerprint(flake).await };
    if let Some(kept) = record.and_then(|record| record.kept)
        && Some(&kept.fingerprint) == before.as_ref()
        && has_its_store_paths(&kept.result)
    {
        return Ok(kept.result);
    }

    let began = Instant::now();
    let result = evaluation.await?;
    let is_slow = began.elapsed() > SLOW && result["isPure"] == true;
    let kept = match before {
        Some(before) if is_slow && fingerprint(flake).await.as_ref() == Some(&before) => {
            Some(Kept { fingerprint: before, result: result.clone() })
        }
        _ => None,
    };
    if is_slow || !is_quick {
        // With no record, the flake is only evaluated again.
        let _ = state::write(&file, &Record { version: FORMAT_VERSION, is_slow, kept });
    }
    Ok(result)
}

/// Covers the flake's files, its commit and all its inputs. `None` where Nix does not tell those.
async fn fingerprint(flake: &Flake) -> Option<String> {
    let metadata = output_of(&mut flake.metadata()).await.ok()?;
    let parsed: Value = serde_json::from_str(&metadata).ok()?;
    let covers_files = parsed["locked"]["narHash"].is_string() || parsed["fingerprint"].is_string();
    covers_files.then(|| state::key([metadata]))
}

/// An evaluation also puts files in the store, such as an ssh config, and they may have been collected.
fn has_its_store_paths(result: &Value) -> bool {
    store::paths_in(&result.to_string()).all(|path| path.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_names_a_collected_file_is_of_no_use() {
        let options = |option: &str| serde_json::json!({ "sshOpts": ["-F", option] });
        assert!(has_its_store_paths(&options("/etc/ssh/none")));
        assert!(!has_its_store_paths(&options("/nix/store/0000-gone/ssh_config")));
    }
}
