//! `--slurm`

mod dumps;
#[cfg(unix)]
mod live;
#[cfg(target_os = "linux")]
mod real;
mod recorded;

use std::collections::BTreeMap;

/// By the names of each row, joined with spaces, and the column's name.
type Bill = BTreeMap<(String, String), f64>;

/// Resource-hours become seconds, and memory counts in MB.
fn bill(csv: &str) -> Bill {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let (header, mut bill) = (reader.headers().unwrap().clone(), Bill::new());
    for row in reader.records().map(Result::unwrap) {
        let is_name = |column: &str| ["queue", "user", "partition", "app", "day"].contains(&column);
        let names = header.iter().zip(&row).filter(|&(column, name)| is_name(column) && !name.is_empty());
        let names = names.map(|(_, name)| name.trim_start_matches('\'')).collect::<Vec<_>>().join(" ");
        for (column, number) in
            header.iter().zip(&row).filter_map(|(column, it)| Some((column, it.parse::<f64>().ok()?)))
        {
            let (column, factor) = match column {
                "memory_gb_hours" => ("mem", 3600.0 * 1024.0),
                "vcore_hours" => ("cpu", 3600.0),
                _ => column.strip_suffix("_hours").map_or((column, 1.0), |name| (name, 3600.0)),
            };
            bill.insert((names.clone(), column.to_owned()), (number * factor).round());
        }
    }
    bill
}

#[track_caller]
fn figures<const N: usize>(bill: &Bill, row: &str, columns: [&str; N]) -> [f64; N] {
    columns.map(|column| {
        *bill.get(&(row.to_owned(), column.to_owned())).unwrap_or_else(|| panic!("{row}: {bill:?}"))
    })
}
