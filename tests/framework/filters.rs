use metrics2::Filter;
use proptest::prelude::*;
use support::seeded;

#[test]
fn globs_match_whole_names() {
    for (glob, name, matches) in [
        ("a{,b}", "a", true),
        ("{a,b{c,d}}x", "bdx", true),
        ("?", "é", true),
        ("[!a-c]*", "bar", false),
        ("[^a]x", "ax", false),
        ("[^a]x", "bx", true),
        ("[a^]", "^", true),
        ("[^]", "^", true),
        ("[]a-]", "-", true),
        (r"a\*", "ab", false),
        ("a,b}", "a,b}", true),
        ("foo", "Foo", false),
    ] {
        assert_eq!(Filter::glob().include(glob).unwrap().accepts(name), matches, "{glob}");
    }
}

#[test]
fn a_malformed_or_huge_pattern_is_refused_with_the_cause() {
    for (filter, pattern, cause) in [
        (Filter::glob(), "[a", "never closed"),
        (Filter::glob(), "{a", "never closed"),
        (Filter::glob(), "[z-a]", "backward"),
        (Filter::glob(), &"{a,b}".repeat(100), "more than 256 choices"),
        (Filter::glob(), &"{".repeat(4000), "more than 16 deep"),
        (Filter::glob(), &"a".repeat(4097), "longer than 4096"),
        (Filter::regex(), "a)|(b", "no regular expression"),
        (Filter::regex(), "((a{999}){999}){999}", "size limit"),
    ] {
        let error = filter.include(pattern).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_glob_agrees_with_its_regular_expression(glob in r"([abé*?]|\[[!^]?[ab]{1,2}\]|\{[ab*]{0,2},[ab?]{0,2}\}){0,5}", name in "[abé]{0,5}") {
        let regex = [("*", ".*"), ("?", "."), ("[!", "[^"), ("{", "(?:"), (",", "|"), ("}", ")")]
            .iter()
            .fold(glob.clone(), |text, (from, to)| text.replace(from, to));
        prop_assert_eq!(Filter::glob().include(&glob)?.accepts(&name), Filter::regex().include(&regex)?.accepts(&name));
    }

    #[test]
    fn any_pattern_is_refused_or_decides_both_ways_alike(glob in r"[a\-!*?{},\[\]\\é]{0,10}", name in "[a,é-]{0,3}") {
        if let Ok(including) = Filter::glob().include(&glob) {
            prop_assert_ne!(including.accepts(&name), Filter::glob().exclude(&glob)?.accepts(&name));
        }
    }
}
