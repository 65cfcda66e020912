//! The everyday story: standing in for deploy-rs, the lease table, holders and settings.
