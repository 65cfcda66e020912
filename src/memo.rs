//! Results that are worked out once for each key, where keys can only be compared.

pub struct Memo<K, V>(Vec<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq, V> Memo<K, V> {
    /// Calls `make` only if `key` is new.
    pub async fn get(&mut self, key: K, make: impl AsyncFnOnce() -> V) -> &mut V {
        let index = self.0.iter().position(|(known, _)| *known == key).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push((key, Box::pin(make()).await));
        }
        &mut self.0[index].1
    }
}
