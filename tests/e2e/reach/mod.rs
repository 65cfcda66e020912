//! Reaching every host that deploy-rs reaches, in the same way.
