//! Questions that go along with another request.

/// A question about closures, which goes with whatever request comes next.
#[derive(Default)]
pub struct Inspection {
    /// Store paths, until they are answered for.
    pub wanted: Vec<String>,
    /// The answers that nobody has taken yet.
    pub listing: String,
}

/// What a request reads besides, which saves that a round trip of its own.
#[derive(Clone, Copy, Default)]
pub struct Also {
    pub facts: bool,
    pub units: bool,
}
