use vstd::prelude::*;

verus! {

fn clashes(ports: &Vec<u16>) -> (clash: bool)
    ensures
        !clash ==> forall|a: int, b: int| 0 <= a < b < ports.len() ==> ports[a] != ports[b],
        clash ==> exists|a: int, b: int| 0 <= a < b < ports.len() && ports[a] == ports[b],
{
    let mut i = 0;
    while i < ports.len() {
        let mut j = i + 1;
        while j < ports.len() {
            if ports[i] == ports[j] {
                return true;
            }
            j += 1;
        }
        i += 1;
    }
    false
}

fn brightest(image: &Vec<Vec<u8>>) -> (top: u8)
    ensures
        forall|r: int, c: int| 0 <= r < image.len() && 0 <= c < image[r].len() ==> image[r][c] <= top,
{
    let mut top = 0;
    for r in 0..image.len() {
        let width = image[r].len();
        for c in 0..width {
            if image[r][c] > top {
                top = image[r][c];
            }
        }
    }
    top
}

fn blank(rows: usize, columns: usize) -> (grid: Vec<Vec<u8>>)
    ensures
        grid.len() == rows,
        forall|r: int| 0 <= r < rows ==> (#[trigger] grid[r]).len() == columns,
{
    let mut grid: Vec<Vec<u8>> = Vec::new();
    for _ in 0..rows {
        let mut row: Vec<u8> = Vec::new();
        while row.len() < columns {
            row.push(0);
        }
        grid.push(row);
    }
    grid
}

} // verus!
