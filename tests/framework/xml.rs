use metrics2::config::{ConfigError, Configuration};
use proptest::prelude::*;
use support::{as_people_save, seeded};

use crate::Folder;

const SITE: &str = r#"<?xml version="1.0"?>
<!DOCTYPE configuration [<!ENTITY who "é">]>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
<property>
<name>on</name>
<value>true</value>
<final>true</final>
</property>
<property name="list" value="${who},
b"/>
<xi:include href="none.xml"><xi:fallback><property name="who" value="&who;"/></xi:fallback></xi:include>
<property><name>on</name><value><![CDATA[false]]></value></property>
</configuration>
"#;

fn read(contents: impl AsRef<[u8]>) -> Result<Configuration, ConfigError> {
    let mut configuration = Configuration::new();
    configuration.add_file(Folder::new().write("site.xml", contents)).map(|()| configuration)
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    for (way, bytes) in as_people_save(SITE) {
        let configuration = read(bytes).unwrap_or_else(|error| panic!("{way}: {error}"));
        assert_eq!(configuration.get_bool("on").unwrap(), Some(true), "{way}");
        assert_eq!(configuration.get_list("list").unwrap().unwrap(), ["é", "b"], "{way}");
    }
}

#[test]
fn a_file_is_read_in_the_encoding_that_it_declares() {
    for (encoding, value, expected) in [
        ("ISO-8859-1", &b"caf\xe9"[..], "café"),
        ("windows-1251", b"\xff", "я"),
        ("Shift_JIS", b"\x95\x5c", "表"),
        // An editor has saved these as UTF-8, and left the declaration.
        ("ISO-8859-1", "café".as_bytes(), "café"),
        ("UTF-16", "café".as_bytes(), "café"),
    ] {
        let start = format!("\n<?xml version='1.0' encoding='{encoding}'?><c><property name='k' value='");
        let (folder, mut configuration) = (Folder::new(), Configuration::new());
        let inner = folder.write("inner.xml", [start.as_bytes(), value, b"'/></c>"].concat());
        for file in [folder.write("outer.xml", "<c><include href='inner.xml'/></c>"), inner] {
            configuration.add_file(file).unwrap();
            assert_eq!(configuration.get("k").unwrap().unwrap(), expected, "{encoding}");
        }
    }
    read(b"<?xml version='1.0' encoding='UTF-16'?><!-- caf\xe9 --><c/>").unwrap();
}

#[test]
fn variables_name_the_processs_user_and_home() {
    let configuration = read("<c><property name='k' value='${user.name} ${user.home}/logs'/></c>").unwrap();
    let value = configuration.get("k").unwrap().unwrap();
    let (user, logs) = value.split_once(' ').unwrap();
    assert!(!user.is_empty() && !user.contains('$'), "{user}");
    assert_eq!(logs, format!("{}/logs", std::env::home_dir().unwrap().display()));
}

#[test]
fn later_files_win_and_a_bad_one_changes_nothing() {
    let (folder, mut configuration) = (Folder::new(), Configuration::new());
    let site = |value: u8| format!("<c><property name='k' value='{value}'/></c>");
    folder.write("sub/inner.xml", site(2));
    configuration.add_file(folder.write("first.xml", site(1))).unwrap();
    configuration.add_file(folder.write("second.xml", "<c><include href='sub/inner.xml'/></c>")).unwrap();
    configuration.add_file(folder.write("bad.xml", site(3) + "<")).unwrap_err();
    assert_eq!(configuration.get_int("k").unwrap(), Some(2));
    assert!(
        configuration
            .get_bool("k")
            .unwrap_err()
            .to_string()
            .contains("inner.xml:1: k: expected true or false")
    );
}

#[test]
fn an_include_may_be_a_file_uri() {
    let folder = Folder::new();
    folder.write("my conf/inner.xml", "<c><property name='k' value='1'/></c>");
    folder.write("50%25/inner.xml", "<c><property name='k' value='1'/></c>");
    let path = folder.0.path().display();
    for href in [
        format!("file:{path}/my conf/inner.xml"),
        format!("file://{path}/my%20conf/inner.xml"),
        format!("FILE://localhost{path}/my conf/inner.xml"),
        format!("file://{path}/50%25/inner.xml"),
        "file:my%20conf/inner.xml".to_owned(),
    ] {
        let mut configuration = Configuration::new();
        let site = format!("<c><include href='{href}'><fallback/></include></c>");
        configuration.add_file(folder.write("site.xml", site)).unwrap();
        assert_eq!(configuration.get_int("k").unwrap(), Some(1), "{href}");
    }
}

#[test]
fn nothing_outside_is_read_and_nothing_expands_without_end() {
    let entities: String = (0..12)
        .map(|level| format!("<!ENTITY e{level} '{}'>", format!("&e{};", level + 1).repeat(10)))
        .collect();
    for (contents, cause) in [
        (&b"<c><include href='http://example.invalid/site.xml'/></c>"[..], "only local files"),
        (b"<!DOCTYPE c [<!ENTITY e SYSTEM 'site.xml'>]><c>&e;</c>", "external entity"),
        (b"<c><include href='site.xml'/></c>", "is there a cycle?"),
        (format!("<!DOCTYPE c [{entities}<!ENTITY e12 'x'>]><c>&e0;</c>").as_bytes(), "more than 1 MiB"),
        ("<c>".repeat(100_000).as_bytes(), "more than 64 deep"),
        (b"<c><property name='k' value='caf\xe9'/></c>", "not UTF-8"),
    ] {
        let error = read(contents).unwrap_err().to_string();
        assert!(error.contains("site.xml:1: ") && error.contains(cause), "{error}");
    }
    let cycle = read("<c><property name='a' value='${b}'/><property name='b' value='${a}'/></c>").unwrap();
    assert!(cycle.get("a").unwrap_err().to_string().contains("cycle"));
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(edits in prop::collection::vec((0..SITE.len(), 0..6_usize, r#"[<>&;"'/!\[\]${}é]{0,3}"#), 1..4)) {
        let mut file = SITE.as_bytes().to_vec();
        for (at, length, text) in edits {
            file.splice(at.min(file.len())..(at + length).min(file.len()), text.bytes());
        }
        match read(file) {
            Ok(configuration) => prop_assert!(configuration.keys().all(|key| !matches!(configuration.get(key), Ok(None)))),
            Err(error) => prop_assert!(error.line().is_some()),
        }
    }
}
