//! Grouping that keeps the order.

use std::collections::HashMap;
use std::hash::Hash;

/// Puts each item in the first group whose first item `is_alike`. No group is empty.
pub fn group_by<T>(
    items: impl IntoIterator<Item = T>,
    is_alike: impl Fn(&T, &T) -> bool,
) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| is_alike(&group[0], &item)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The values under each key, with the keys in the order in which they first came.
pub fn group_values<K: Eq + Hash, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups = HashMap::new();
    for (position, (key, value)) in pairs.into_iter().enumerate() {
        groups.entry(key).or_insert((position, Vec::new())).1.push(value);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (position, _))| *position);
    groups.into_iter().map(|(key, (_, values))| (key, values)).collect()
}
