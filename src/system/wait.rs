//! Waiting for something that gives no notice when it happens.

use std::convert::Infallible;
use std::time::{Duration, Instant};

/// Asks until the answer is yes, often at first. False once the patience is spent.
pub fn until(patience: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let Ok(done) = try_until(patience, || Ok::<_, Infallible>(is_done()));
    done
}

/// The same for a question that can fail, which ends the wait.
pub fn try_until<E>(patience: Duration, mut is_done: impl FnMut() -> Result<bool, E>) -> Result<bool, E> {
    let start = Instant::now();
    while !is_done()? {
        if start.elapsed() >= patience {
            return Ok(false);
        }
        let pause = start.elapsed() / 16;
        std::thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(10)));
    }
    Ok(true)
}
