use crate::replay::run;

const NO_USERS: &[u8] =
    b"<configuration><property><name>yarn.resource-types</name><value>gpu</value></property></configuration>";

const LOG: &str = r#"{"op":"set_app","app":"a","queue":"root.ml","user":"ann","state":"pending","at":0}
{"op":"set_container","container":"c","app":"a","resource":{"memory-mb":2048,"vcores":1,"gpu":4},"partition":"x","state":"pending"}
{"op":"set_container","container":"c","state":"running","at":60000}
{"op":"set_app","app":"a","state":"running","at":90000}
{"op":"snapshot"}
{"op":"set_app","app":"a","state":"completed","at":1860000}
{"op":"remove_queue","queue":"root.ml"}
{"op":"allocate_resources","queue":"root.etl","user":"bob","containers":1,"each":{"vcores":3},"decr_pending":false}
{"op":"snapshot","at":9060000}"#;

fn usage(format: &str, log: &str) -> String {
    let files = [("log", log.as_bytes()), ("site.xml", NO_USERS)];
    let (status, text, messages) =
        run(&format!("replay --format {format} --conf site.xml --user-expiry 1s"), &files);
    assert_eq!((status, messages.as_str()), (0, ""));
    text
}

#[test]
fn usage_is_printed_once_with_every_user_and_what_removed_queues_used() {
    assert_eq!(
        usage("usage", LOG).lines().collect::<Vec<_>>(),
        [
            "QUEUE     USER   APPS  GB HOURS  VCORE HOURS  gpu HOURS  MEAN APP WAIT  MEAN CONTAINER WAIT",
            "root      (all)     1      1.00         6.50       2.00         1m 30s                   1m",
            "root      ann       1      1.00         0.50       2.00         1m 30s                   1m",
            "root      bob       0      0.00         6.00       0.00              -                    -",
            "root.etl  (all)     0      0.00         6.00       0.00              -                    -",
            "root.etl  bob       0      0.00         6.00       0.00              -                    -",
        ]
    );
    assert_eq!(
        usage("usage-csv", LOG).lines().take(4).collect::<Vec<_>>(),
        [
            "queue,user,apps,memory_gb_hours,vcore_hours,gpu_hours,mean_app_wait_seconds,mean_container_wait_seconds",
            "root,,1,1.000000,6.500000,2.000000,90.000,60.000",
            "root,ann,1,1.000000,0.500000,2.000000,90.000,60.000",
            "root,bob,0,0.000000,6.000000,0.000000,,",
        ]
    );
}

#[test]
fn a_name_stays_text_in_a_spreadsheet_and_in_a_terminal() {
    let users = ["", "007", "=1+1", "@x", "TRUE", "a,\"b\"\nc", "mar1", "maria2", "march 2", "mary", "é"];
    let log = users.map(|user| format!(r#"{{"op":"submit_app","queue":"-q","user":{user:?}}}"#)).join("\n");
    let text = usage("usage-csv", &log);
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert!(rows.iter().all(|row| &row[0] == "'-q"), "{text}");
    let cells: Vec<_> = rows.iter().map(|row| &row[1]).collect();
    assert_eq!(
        cells,
        ["", "'", "'007", "'=1+1", "'@x", "'TRUE", users[5], "'mar1", "'march 2", "maria2", "mary", "é"]
    );
    assert_eq!(usage("usage", &log).lines().count(), 13);
}
