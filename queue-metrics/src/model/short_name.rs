//! Compares the names that a write looks up.

/// As `==`. For a name of usual length two overlapping words settle it, where a call to `memcmp` is a tenth of a write.
#[inline(always)]
pub(crate) fn is_same(left: &str, right: &str) -> bool {
    fn ends<const N: usize>(name: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (name.first_chunk(), name.last_chunk())
    }
    let (left, right) = (left.as_bytes(), right.as_bytes());
    left.len() == right.len()
        && match left.len() {
            2..4 => ends::<2>(left) == ends::<2>(right),
            4..8 => ends::<4>(left) == ends::<4>(right),
            8..=16 => ends::<8>(left) == ends::<8>(right),
            17..=32 => ends::<16>(left) == ends::<16>(right),
            _ => left.iter().eq(right),
        }
}

#[cfg(test)]
mod tests {
    use super::is_same;

    #[test]
    fn names_of_every_length_differ_wherever_one_byte_does() {
        for length in 0..40 {
            let name = "a".repeat(length);
            assert!(is_same(&name, &name) && !is_same(&name, &"a".repeat(length + 1)));
            for position in 0..length {
                let mut other = name.clone();
                other.replace_range(position..=position, "b");
                assert!(!is_same(&name, &other), "{position} of {length}");
            }
        }
    }
}
