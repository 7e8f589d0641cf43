//! Generics, traits and iterator chains: a word counter, a matrix and a graph search.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::cmp::Reverse;
use std::ops::{Add, Mul};

pub struct Matrix<T> {
    columns: usize,
    cells: Vec<T>,
}

impl<T: Copy + Default + Add<Output = T> + Mul<Output = T>> Matrix<T> {
    pub fn from_fn(rows: usize, columns: usize, f: impl Fn(usize, usize) -> T) -> Self {
        let cells = (0..rows * columns).map(|i| f(i / columns, i % columns)).collect();
        Matrix { columns, cells }
    }

    #[inline(never)]
    pub fn times(&self, other: &Self) -> Self {
        Self::from_fn(self.cells.len() / self.columns, other.columns, |r, c| {
            let row = self.cells[r * self.columns..][..self.columns].iter();
            let column = other.cells.iter().skip(c).step_by(other.columns);
            row.zip(column).fold(T::default(), |sum, (&a, &b)| sum + a * b)
        })
    }
}

#[inline(never)]
pub fn commonest(text: &str, n: usize) -> Vec<(String, usize)> {
    let mut counts = HashMap::new();
    for word in text.split(|c: char| !c.is_alphabetic()).filter(|w| !w.is_empty()) {
        *counts.entry(word.to_lowercase()).or_insert(0) += 1;
    }
    let mut ranked: Vec<_> = counts.into_iter().collect();
    ranked.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    ranked.into_iter().take(n).collect()
}

#[inline(never)]
pub fn distances<N: Ord + Copy>(edges: &[(N, N, u32)], start: N) -> BTreeMap<N, u32> {
    let (mut best, mut queue) = (BTreeMap::new(), BinaryHeap::from([Reverse((0, start))]));
    while let Some(Reverse((cost, node))) = queue.pop() {
        if !best.contains_key(&node) {
            best.insert(node, cost);
            queue.extend(edges.iter().filter(|e| e.0 == node).map(|e| Reverse((cost + e.2, e.1))));
        }
    }
    best
}

fn main() {
    let text = std::env::args().collect::<Vec<_>>().join(" ");
    let size = text.len();
    let whole = Matrix::from_fn(size, size, |r, c| (r + c) as i64);
    let real = Matrix::from_fn(size, size, |r, c| r as f32 / (c + 1) as f32);
    let edges: Vec<_> = text.as_bytes().windows(2).map(|w| (w[0], w[1], u32::from(w[0] ^ w[1]))).collect();
    println!("{:?} {:?}", commonest(&text, 3), distances(&edges, b'a'));
    println!("{} {}", whole.times(&whole).cells.iter().sum::<i64>(), real.times(&real).cells[0]);
}
