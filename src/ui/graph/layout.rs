//! Gives each package a column and a row. Dependents are to the left, and each package is near its neighbours.

/// How often each package is moved towards its neighbours. More passes change little.
const PASSES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub column: usize,
    /// The rows of one column are at least 1 apart.
    pub row: f64,
}

/// `graph` lists the dependencies of each node. They must come before the node.
pub fn cells(graph: &[Vec<usize>]) -> Vec<Cell> {
    let mut cells = vec![Cell::default(); graph.len()];
    let mut neighbours = graph.to_vec();
    for (node, dependencies) in graph.iter().enumerate().rev() {
        for &dependency in dependencies {
            cells[dependency].column = cells[dependency].column.max(cells[node].column + 1);
            neighbours[dependency].push(node);
        }
    }
    let mut columns = vec![Vec::new(); cells.iter().map(|cell| cell.column + 1).max().unwrap_or(0)];
    for (node, cell) in cells.iter_mut().enumerate() {
        cell.row = columns[cell.column].len() as f64;
        columns[cell.column].push(node);
    }
    let rows = columns.iter().map(Vec::len).max().unwrap_or(0);
    for _ in 0..PASSES {
        for column in &columns {
            let mean = |node: usize| match neighbours[node].as_slice() {
                [] => cells[node].row,
                others => others.iter().map(|other| cells[*other].row).sum::<f64>() / others.len() as f64,
            };
            let mut ideal_rows: Vec<(f64, usize)> = column.iter().map(|node| (mean(*node), *node)).collect();
            ideal_rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            let placed = spread(ideal_rows.iter().map(|(ideal, _)| *ideal), rows);
            for ((_, node), row) in ideal_rows.iter().zip(placed) {
                cells[*node].row = row;
            }
        }
    }
    cells
}

/// Finds the rows that are nearest to the sorted `ideal_rows`, at least 1 apart, and less than `rows`.
///
/// This is isotonic regression by pooling adjacent violators: nodes that would overlap are joined into a run, and the
/// run moves to the mean of their ideal rows.
fn spread(ideal_rows: impl Iterator<Item = f64>, rows: usize) -> Vec<f64> {
    // After its position is subtracted, no row may be less than the one before it. A run stores the sum of these
    // differences and their number.
    let mut runs: Vec<(f64, usize)> = Vec::new();
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    for (position, ideal) in ideal_rows.enumerate() {
        let mut run = (ideal - position as f64, 1);
        while let Some((sum, count)) = runs.pop_if(|before| mean(*before) > mean(run)) {
            run = (run.0 + sum, run.1 + count);
        }
        runs.push(run);
    }
    let spare = (rows - runs.iter().map(|(_, count)| count).sum::<usize>()) as f64;
    let shifts = runs
        .into_iter()
        .flat_map(|run| std::iter::repeat_n(mean(run).clamp(0.0, spare), run.1));
    shifts
        .enumerate()
        .map(|(position, shift)| position as f64 + shift)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

        #[test]
        fn edges_go_right_and_no_two_nodes_touch(
            picks in prop::collection::vec(prop::collection::vec(any::<prop::sample::Index>(), 0..4), 1..40),
        ) {
            let graph: Vec<Vec<usize>> = (picks.iter().enumerate())
                .map(|(node, picks)| picks.iter().filter(|_| node > 0).map(|pick| pick.index(node)).collect())
                .collect();
            let cells = cells(&graph);
            for (node, cell) in cells.iter().enumerate() {
                prop_assert!(cell.row >= 0.0 && graph[node].iter().all(|other| cells[*other].column > cell.column));
                let mut beside = cells[..node].iter().filter(|other| other.column == cell.column);
                prop_assert!(beside.all(|other| (other.row - cell.row).abs() > 0.999));
            }
        }
    }
}
