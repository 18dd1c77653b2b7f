//! The stopwatch, on the fake driver's clock, by which each launch takes a millisecond.

use std::time::Duration;

use tilewright_host::{Device, DeviceTensor, Error, Pace, Stopwatch, Stream};

use crate::kernels::run_affine;
use crate::{Outcome, alone_on_fake_driver, assert_refused};

/// Work that makes a given number of launches.
fn launcher(stream: &Stream) -> Result<impl FnMut(u64) -> Result<(), Error>, Error> {
    let source = DeviceTensor::zeros(stream.device(), &[1])?;
    let mut target = source.deep_copy()?;
    Ok(move |count| (0..count).try_for_each(|_| run_affine(stream, &source, &mut target, (1, 1))))
}

#[test]
fn a_search_ranks_its_candidates_by_the_time_of_one_run() -> Outcome {
    let Some(gpu) = alone_on_fake_driver("clock idle") else {
        return Ok(());
    };
    let stream = Stream::new(&gpu)?;
    let (stopwatch, mut launch) = (Stopwatch::new(&stream)?, launcher(&stream)?);
    assert_eq!(stopwatch.copy_rate(), f64::from(256 << 20) / 1e-3);

    let timing = stopwatch.time(&stream, |_| launch(2))?;
    assert_eq!(
        (timing.median, timing.spread),
        (Duration::from_millis(2), 0.0)
    );

    let candidates = [("slow", 40), ("tied", 3), ("fast", 1), ("tied later", 3)];
    let ranked = stopwatch.search(&stream, candidates, |&mut (_, count), _| launch(count))?;
    let ranked = ranked
        .iter()
        .map(|((name, _), timing)| (*name, timing.median.as_millis()));
    assert_eq!(
        Vec::from_iter(ranked),
        [("fast", 1), ("tied", 3), ("tied later", 3), ("slow", 40)]
    );
    assert!(
        stopwatch
            .search(&stream, 0..0, |&mut count, _| launch(count))?
            .is_empty()
    );
    Ok(())
}

#[test]
fn candidates_take_turns_and_neither_a_first_run_nor_an_outlier_counts() -> Outcome {
    let Some(gpu) = alone_on_fake_driver("clock idle") else {
        return Ok(());
    };
    let stream = Stream::new(&gpu)?;
    let (stopwatch, mut launch) = (Stopwatch::with_flush(&stream, 64)?, launcher(&stream)?);
    let mut samples = String::new();
    let timings = stopwatch.compare(&stream, Pace::Quick, ['a', 'b'], |&mut name, run| {
        samples.extend((run == 0).then_some(name));
        launch(if run == 0 || samples.len() == 9 { 5 } else { 1 })
    })?;
    assert_eq!(samples, format!("ab{}", "abba".repeat(4)));
    assert!(
        timings
            .iter()
            .all(|timing| timing.median == Duration::from_millis(1))
    );

    let other = Stream::new(&Device::cuda(1)?)?;
    assert_refused!(stopwatch.time(&other, |_| launch(1)), WrongDevice);
    assert_refused!(
        stopwatch.time(&stream, |_| Ok(())),
        NoClock,
        "queued nothing"
    );
    Ok(())
}

#[test]
fn the_emulator_is_not_timed() -> Outcome {
    assert_refused!(
        Stopwatch::new(&Stream::new(&Device::emulator())?),
        NoClock,
        "emulator",
        "GPU"
    );
    Ok(())
}
