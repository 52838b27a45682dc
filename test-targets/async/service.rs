//! A service on tokio's threads, with `select!`, a time-out, `#[instrument]` and `#[async_trait]`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, mpsc, oneshot};
use tracing::instrument;

#[async_trait]
trait Store: Send + Sync {
    async fn put(&self, key: u32, value: String) -> usize;
}

#[derive(Default)]
struct Memory {
    entries: Mutex<HashMap<u32, String>>,
}

#[async_trait]
impl Store for Memory {
    async fn put(&self, key: u32, value: String) -> usize {
        tokio::task::yield_now().await;
        let length = value.len();
        self.entries.lock().await.insert(key, value);
        length
    }
}

struct Nowhere;

#[async_trait]
impl Store for Nowhere {
    #[instrument(skip(self))]
    async fn put(&self, key: u32, value: String) -> usize {
        tokio::task::yield_now().await;
        note(key);
        value.len()
    }
}

fn note(number: u32) {
    std::hint::black_box(number);
}

#[instrument(skip(store))]
async fn handle(store: Arc<dyn Store>, key: u32) -> Result<usize, String> {
    tracing::info!(key, "handling");
    note(key);
    let length = store.put(key, "x".repeat(key as usize)).await;
    if key == 5 {
        return Err("five".to_owned());
    }
    Ok(length)
}

async fn collect(mut numbers: mpsc::Receiver<u32>, mut stop: oneshot::Receiver<()>) -> u32 {
    let mut sum = 0;
    loop {
        tokio::select! {
            biased;
            Some(number) = numbers.recv(), if sum < 1000 => {
                sum += number;
            }
            _ = &mut stop => return sum,
            else => note(0),
        }
    }
}

async fn stall(limit: Duration) -> bool {
    std::future::pending::<()>().await;
    limit.is_zero()
}

#[tokio::main(worker_threads = 3)]
async fn main() {
    let stores: [Arc<dyn Store>; 2] = [Arc::new(Memory::default()), Arc::new(Nowhere)];
    let ((sender, numbers), (stop, stopped)) = (mpsc::channel(1), oneshot::channel());
    let collector = tokio::spawn(collect(numbers, stopped));
    let tasks: Vec<_> =
        (0..20).map(|key| tokio::spawn(handle(stores[key as usize % 2].clone(), key))).collect();
    for task in tasks {
        sender.send(task.await.unwrap().unwrap_or(0) as u32).await.unwrap();
    }
    drop(sender);
    // The collector takes what was sent before it looks at this.
    stop.send(()).unwrap();
    println!("{}", collector.await.unwrap());

    let limit = Duration::from_millis(200);
    println!("{}", tokio::time::timeout(limit, stall(limit)).await.is_err());
}
