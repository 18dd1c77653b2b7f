//! The file of a search's findings. The search itself needs a clock: see the command line's tests.

use std::fs;

use serde_json::{Value, json};
use tilewright::host::EmulatedGpu;
use tilewright::{Device, DeviceTensor, Gemm, Stream, Tuning, bf16};

use crate::refusals::assert_refused;

/// A problem and a recipe as version 1 of the format writes them.
const PROBLEM: &str = "A [64, 256] of bf16 with strides [256, 1], B [256, 64] of bf16 with strides [1, 256], \
                       D [64, 64] of bf16 with strides [64, 1], Identity";
const RECIPE: &str = "hopper_gemm_bf16_row_col_128x80, swapped, split-K in 4";

fn card_of(multiprocessors: usize) -> Device {
    let mut gpu = EmulatedGpu::default();
    gpu.multiprocessors = multiprocessors;
    Device::emulate(gpu)
}

#[test]
fn a_stored_recipe_overrides_the_cost_function_on_its_own_card() {
    let (device, folder) = (Device::emulator(), tempfile::tempdir().unwrap());
    let path = folder.path().join("tuning.json");
    Tuning::new(&device).save(&path).unwrap();
    let mut file: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    assert_eq!(file["version"], 1);
    file["sections"][0]["fastest"] = json!({ PROBLEM: { "recipe": RECIPE, "microseconds": 3.5 } });
    // As an editor on Windows saves it.
    fs::write(&path, format!("\u{feff}{file:#}").replace('\n', "\r\n")).unwrap();
    // Neither another card's findings nor an empty search replace it.
    Tuning::new(&card_of(114)).save(&path).unwrap();
    Tuning::new(&device).save(&path).unwrap();

    let tuning = Tuning::load(&path, &device).unwrap();
    let chosen = |device: &Device, splits: Option<usize>| {
        let [a, d] =
            [[64, 256], [64, 64]].map(|shape| DeviceTensor::<bf16>::zeros(device, &shape).unwrap());
        let b = a.view().transposed();
        let gemm = splits.into_iter().fold(Gemm::new(&a, &b), Gemm::splits);
        gemm.tuning(&tuning).recipe(&d).unwrap().to_string()
    };
    assert_eq!(chosen(&device, None), RECIPE);
    assert_ne!(chosen(&device, Some(1)), RECIPE);
    assert_ne!(chosen(&device, Some(4)), RECIPE, "that is another search");
    assert_ne!(chosen(&card_of(114), None), RECIPE);
}

#[test]
fn a_damaged_or_stale_file_is_reported_and_never_lost() {
    let (device, folder) = (Device::emulator(), tempfile::tempdir().unwrap());
    let path = folder.path().join("tuning.json");
    let refused = |cause| {
        assert_refused(
            Tuning::load(&path, &device).map(drop),
            &["tuning.json", cause],
        )
    };
    refused("No such file");
    Tuning::new(&device).save(&path).unwrap();
    let whole = fs::read_to_string(&path).unwrap();
    assert_refused(
        Tuning::load(&path, &card_of(114)).map(drop),
        &["stale", "132", "114"],
    );
    fs::write(&path, whole.replace("\"build\": \"", "\"build\": \"older ")).unwrap();
    refused("stale");

    let unreadable = [
        (&whole[..whole.len() / 2], "damaged"),
        ("", "damaged"),
        (r#"{"version": 1, "sections": 3}"#, "damaged"),
    ];
    for (number, (text, cause)) in (1..).zip(unreadable) {
        fs::write(&path, text).unwrap();
        refused(cause);
        let renamed = Tuning::new(&device).save(&path).unwrap().unwrap();
        assert!(renamed.ends_with(format!("tuning.json.unread{number}")));
        assert_eq!(fs::read_to_string(renamed).unwrap(), text);
        Tuning::load(&path, &device).unwrap();
    }

    let unknown = r#""fastest": {"x": {"recipe": "fft, swapped", "microseconds": 1}}"#;
    fs::write(&path, whole.replace(r#""fastest": {}"#, unknown)).unwrap();
    refused("fft, swapped");

    let later = r#"{"version": 2}"#;
    fs::write(&path, later).unwrap();
    refused("version 2");
    assert_refused(Tuning::new(&device).save(&path).map(drop), &["version 2"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), later);
    let saved = Tuning::new(&device).save(folder.path());
    assert_refused(saved.map(drop), &["not a regular file"]);
}

#[test]
#[cfg(unix)]
fn cards_that_save_at_once_through_a_link_keep_each_others_sections() {
    let folder = tempfile::tempdir().unwrap();
    let [path, link] = ["shared.json", "link.json"].map(|name| folder.path().join(name));
    Tuning::new(&Device::emulator()).save(&path).unwrap();
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let tunings = Vec::from_iter((1..=16).map(|count| Tuning::new(&card_of(count))));
    std::thread::scope(|scope| {
        for tuning in &tunings {
            scope.spawn(|| tuning.save(&link).unwrap());
        }
    });
    for count in 1..=16 {
        Tuning::load(&path, &card_of(count)).unwrap();
    }
}

#[test]
fn an_emulator_cannot_be_searched() {
    let device = Device::emulator();
    let [a, mut d] = [(); 2].map(|()| DeviceTensor::<f32>::zeros(&device, &[8, 8]).unwrap());
    let (stream, mut tuning) = (Stream::new(&device).unwrap(), Tuning::new(&device));
    let searched = Gemm::new(&a, &a).search(&stream, &mut d, &mut tuning);
    assert_refused(searched.map(drop), &["cannot search", "emulator"]);
}
