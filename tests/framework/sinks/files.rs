use std::fs;

use allocation_counter::measure;
use metrics2::sink::{FileSink, RollingFileSink};
use metrics2::{MetricsCollector, MetricsSink};

use super::Running;
use crate::Folder;

const RECORDS: usize = 4000;

/// A batch of 4 MB.
fn write_large_batch(sink: &mut dyn MetricsSink) -> std::io::Result<()> {
    let mut collector = MetricsCollector::new();
    collector.add_record("R").tag("Note", "n".repeat(1000)).gauge("Level", 1);
    (0..RECORDS).try_for_each(|_| sink.put_metrics(&collector.records()[0]))?;
    sink.flush()
}

#[test]
fn a_large_batch_is_written_in_pieces() {
    let folder = Folder::new();
    let (file, base) = (folder.write("out", ""), folder.0.path().join("rolling"));
    for sink in [&mut FileSink::new(&file) as &mut dyn MetricsSink, &mut RollingFileSink::new(&base, "rm")] {
        let used = measure(|| write_large_batch(sink).unwrap());
        assert!(used.bytes_max < 256 << 10, "{used:?}");
    }
    let interval = fs::read_dir(base).unwrap().next().unwrap().unwrap().path();
    for file in [file, interval.join("rm-unknown.log")] {
        assert_eq!(fs::read_to_string(file).unwrap().lines().count(), RECORDS);
    }
}

#[test]
fn a_batch_that_cannot_be_written_leaves_nothing_for_the_next() {
    let folder = Folder::new();
    let obstacle = folder.write("logs", "");
    let (mut plain, mut quiet) = (
        FileSink::new(obstacle.join("out")),
        RollingFileSink::new(obstacle.join("rolling"), "rm").ignoring_errors(),
    );
    write_large_batch(&mut plain).unwrap_err();
    write_large_batch(&mut quiet).unwrap();

    fs::remove_file(&obstacle).unwrap();
    fs::create_dir(&obstacle).unwrap();
    write_large_batch(&mut plain).unwrap();
    write_large_batch(&mut quiet).unwrap();
    let interval = fs::read_dir(obstacle.join("rolling")).unwrap().next().unwrap().unwrap().path();
    for file in [obstacle.join("out"), interval.join("rm-unknown.log")] {
        assert_eq!(fs::read_to_string(file).unwrap().lines().count(), RECORDS);
    }
}

/// The test runs itself again under a limit on the size of files, which stands in for a disk that fills up.
#[cfg(target_os = "linux")]
#[test]
fn a_batch_that_fills_the_disk_is_taken_back_whole() {
    if let Some(file) = std::env::var_os("LIMITED_FILE") {
        let error = write_large_batch(&mut FileSink::new(file)).unwrap_err();
        return assert_eq!(error.kind(), std::io::ErrorKind::FileTooLarge);
    }
    let folder = Folder::new();
    let file = folder.write("out", "older\n");
    let child = std::process::Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f 1000; exec "$0" a_batch_that_fills_the_disk"#])
        .arg(std::env::current_exe().unwrap())
        .env("LIMITED_FILE", &file)
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&child.stdout).contains("ok. 1 passed"), "{child:?}");
    assert_eq!(fs::read_to_string(file).unwrap(), "older\n");
}

#[test]
fn a_file_uri_is_a_path() {
    for start in ["file:", "file://", "file://localhost"] {
        let folder = Folder::new();
        let uri = |name| format!("{start}{}/{name}", folder.0.path().display());
        Running::with(&[("class", "FileSink"), ("filename", &uri("out"))]).publish();
        Running::with(&[("class", "RollingFileSystemSink"), ("basepath", &uri("logs"))]).publish();
        for file in ["out", "logs/202311142200/unknown-h.example.log"] {
            assert!(fs::read_to_string(folder.0.path().join(file)).unwrap().contains("Calls=0"), "{start}");
        }
    }
}
