//! YARN's REST API, apart from `/metrics`.

mod apps;
mod scheduler;

use metrics2::http::{Handler, Request};
use queue_metrics::http::Routes;
use queue_metrics::{App, GB, HaState, NodeState, RMInfo, Scheduler};
use quick_xml::events::Event;
use serde_json::{Value, json};

use crate::{Rig, size, small};

fn handler(rig: &Rig) -> Handler {
    Routes::new(&rig.tree).add_to(Handler::new(&rig.system))
}

fn request(path: &str, format: &str) -> Request<()> {
    let request = Request::get(format!("/ws/v1/cluster{path}"));
    request.header("Accept", format!("application/{format}")).body(()).unwrap()
}

fn text(rig: &Rig, path: &str, format: &str) -> (u16, String) {
    let response = handler(rig).handle(&request(path, format));
    (response.status().as_u16(), String::from_utf8(response.into_body()).unwrap())
}

/// The JSON, once the XML is found to say the same.
#[track_caller]
fn ask(rig: &Rig, path: &str) -> (u16, Value) {
    let ((status, json), (xml_status, xml)) = (text(rig, path, "json"), text(rig, path, "xml"));
    let json = serde_json::from_str(&json).unwrap_or_else(|error| panic!("{error}: {json}"));
    let (mut of_json, mut of_xml) = (json_leaves("", &json), xml_leaves(&xml));
    of_json.sort();
    of_xml.sort();
    assert_eq!((status, of_json), (xml_status, of_xml), "{path}");
    (status, json)
}

#[track_caller]
pub fn get(rig: &Rig, path: &str) -> Value {
    let (status, json) = ask(rig, path);
    assert_eq!(status, 200, "{json}");
    json
}

/// Each value that is not empty, as `/path/of/names=text`.
fn json_leaves(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| json_leaves(&format!("{path}/{name}"), it)).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| json_leaves(path, item)).collect(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::String(text) => vec![format!("{path}={text}")],
        other => vec![format!("{path}={other}")],
    }
}

fn xml_leaves(xml: &str) -> Vec<String> {
    let (mut reader, mut path, mut text, mut leaves) =
        (quick_xml::Reader::from_str(xml), Vec::new(), String::new(), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(element) => {
                path.push(element.name().as_ref().to_owned());
                if let Some(kind) = element.try_get_attribute("xsi:type").unwrap() {
                    leaves.push(format!("/{}/type={}", path.join("/"), kind.value));
                }
            }
            Event::Text(part) => text += &part.xml10_content(),
            Event::GeneralRef(name) => {
                text += &quick_xml::escape::unescape(&format!("&{};", name.xml10_content())).unwrap();
            }
            Event::End(_) => {
                if !text.is_empty() {
                    leaves.push(format!("/{}={}", path.join("/"), std::mem::take(&mut text)));
                }
                path.pop();
            }
            Event::Eof => break,
            _ => {}
        }
    }
    assert!(path.is_empty(), "{xml}");
    leaves
}

/// `found` has every field that `expected` has.
#[track_caller]
fn assert_has(found: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        match value {
            Value::Object(_) => assert_has(&found[name], value.clone()),
            _ => assert_eq!(&found[name], value, "{name}"),
        }
    }
}

#[test]
fn the_bare_path_and_info_say_when_the_tree_began_and_whether_it_leads() {
    let rig = Rig::new();
    let began = get(&rig, "")["clusterInfo"]["startedOn"].clone();
    rig.pass(5);
    let info =
        json!({"id": began.as_i64().unwrap(), "startedOn": began, "state": "STARTED", "haState": "ACTIVE"});
    assert_has(&get(&rig, "/info/")["clusterInfo"], info);

    let bean = RMInfo::register(&rig.system, "rm1:8032");
    let handler = Routes::new(&rig.tree).with_rm_info(bean.clone()).add_to(Handler::new(&rig.system));
    bean.set_state(HaState::Standby);
    assert!(String::from_utf8(handler.handle(&request("", "json")).into_body()).unwrap().contains("STANDBY"));
    assert_eq!(handler.handle(&request("/apps", "pdf")).status(), 406);
    drop(rig.tree);
    assert_eq!(["/info", "/apps"].map(|path| handler.handle(&request(path, "json")).status()), [503; 2]);
}

#[test]
fn empty_lists_stay() {
    let rig = Rig::new();
    assert_eq!(text(&rig, "/apps", "json").1, r#"{"apps":{"app":[]}}"#);
    assert_eq!(get(&rig, "/nodes"), json!({"nodes": {"node": []}}));
}

#[test]
fn nodes_show_their_load_until_they_leave() {
    let rig = Rig::new();
    let (busy, lost) = (rig.node("n1:8041", "gpu", 8), rig.node("n2", "", 4));
    let app = rig.queue("root").track(App::new("app", "ann"));
    let _held = [&busy, &lost].map(|node| app.on(node).allocate(&small(2)));
    busy.set_utilized(&size(1));
    lost.set_state(NodeState::Lost);

    let expected = json!({
        "id": "n1:8041", "nodeHostName": "n1", "state": "RUNNING", "rack": "/default-rack", "nodeLabels": ["gpu"],
        "numContainers": 2, "usedMemoryMB": 2 * GB, "availMemoryMB": 6 * GB, "availableVirtualCores": 6,
        "memUtilization": 12.5, "totalResource": {"memory": 8 * GB}, "usedResource": {"vCores": 2},
    });
    assert_has(&get(&rig, "/nodes/n1%3A8041")["node"], expected);
    let gone = get(&rig, "/nodes?states=lost,New")["nodes"]["node"].clone();
    assert_eq!(
        (gone.as_array().unwrap().len(), get(&rig, "/nodes")["nodes"]["node"].as_array().unwrap().len()),
        (1, 2)
    );
    assert_has(&gone[0], json!({"id": "n2", "numContainers": 0, "usedResource": null, "nodeLabels": null}));
}

#[test]
fn faults_are_hadoops() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let _namesakes = ["root.a.x", "root.b.x"].map(|path| rig.queue(path));
    let bad = "org.apache.hadoop.yarn.webapp.BadRequestException";
    let (illegal, missing) =
        ("java.lang.IllegalArgumentException", "org.apache.hadoop.yarn.webapp.NotFoundException");
    for (path, status, class, message) in [
        ("/apps/a%3C1", 404, missing, "java.lang.Exception: app with id: a<1 not found"),
        ("/nodes/n:1", 404, missing, "java.lang.Exception: nodeId, n:1, is not found"),
        ("/apps?states=running,odd", 400, bad, "odd"),
        ("/apps?deSelects=all", 400, bad, "deSelects"),
        ("/apps?limit=0", 400, bad, "limit"),
        ("/apps?startedTimeBegin=-1", 400, bad, "startedTimeBegin"),
        ("/apps?finishedTimeEnd=noon", 400, bad, "finishedTimeEnd"),
        ("/apps?startedTimeBegin=2&startedTimeEnd=1", 400, bad, "before"),
        ("/apps?queue=none", 400, bad, "no queue"),
        ("/apps?queue=x", 400, bad, "several"),
        ("/appstatistics?applicationTypes=a,b", 400, bad, "one type"),
        ("/apps?finalStatus=failed", 400, illegal, "failed"),
        ("/nodes?states=active", 400, illegal, "active"),
    ] {
        let (found, json) = ask(&rig, path);
        let fault = &json["RemoteException"];
        assert_has(fault, json!({"javaClassName": class, "exception": class.rsplit('.').next()}));
        assert!(found == status && fault["message"].as_str().unwrap().contains(message), "{path}: {json}");
    }
}

#[test]
fn long_documents_come_in_small_pieces_and_are_of_one_moment() {
    let rig = Rig::with(|tree| tree.scheduler(Scheduler::Capacity));
    let track = |n: u32| rig.queue(&format!("root.p{}.q{n}", n % 7)).track(App::new(n.to_string(), "ann"));
    let _nodes: Vec<_> = (0..600).map(|number| rig.node(&format!("n{number}"), "", 1)).collect();
    let _apps: Vec<_> = (0..600).map(track).collect();
    for (path, item, count) in
        [("/scheduler", "queuePath", 608), ("/apps", "finalStatus", 600), ("/nodes", "rack", 600)]
    {
        let handler = handler(&rig);
        let body = handler.stream(&request(path, "json")).into_body();
        let _late =
            ((path == "/nodes").then(|| rig.node("late", "", 1)), (path == "/apps").then(|| track(600)));
        let pieces: Vec<_> = body.map(Result::unwrap).collect();
        assert!(pieces.len() > 2 && pieces.iter().all(|piece| piece.len() < 140 << 10), "{path}");
        let leaves = json_leaves("", &serde_json::from_slice(&pieces.concat()).unwrap());
        assert_eq!(leaves.iter().filter(|leaf| leaf.contains(&format!("/{item}="))).count(), count, "{path}");
    }
}
