//! 95% intervals for what other tasks like these would give. A task's samples are alike, so it is
//! tasks that count, and not samples.

const Z: f64 = 1.96;

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    mean(&Vec::from_iter(values.iter().map(|value| (value - centre).powi(2))))
}

/// Wilson's interval for the mean of tasks' pass rates, on as many independent trials as they are
/// worth: the tasks if each always does the same, and up to all `samples` if they don't.
pub(crate) fn rate_interval(rates: &[f64], samples: usize) -> [f64; 2] {
    let (rate, tasks) = (mean(rates), rates.len() as f64);
    let worth = rate * (1.0 - rate) / variance(rates) * (tasks - 1.0);
    let trials = if worth.is_nan() { tasks } else { worth.clamp(tasks, samples as f64) };
    let pull = Z * Z / trials;
    let reach = Z * (rate * (1.0 - rate) / trials + pull / (4.0 * trials)).sqrt();
    [-reach, reach].map(|side| ((rate + pull / 2.0 + side) / (1.0 + pull)).clamp(0.0, 1.0))
}

/// For the mean of paired differences. One win and one loss are added, so that a few tasks which
/// agree don't pass for certainty.
pub(crate) fn difference_interval(differences: &[f64]) -> [f64; 2] {
    let padded = [differences, &[1.0, -1.0]].concat();
    let reach = Z * (variance(&padded) / padded.len() as f64).sqrt();
    [-reach, reach].map(|side| (mean(&padded) + side).clamp(-1.0, 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(interval: [f64; 2]) -> [f64; 2] {
        interval.map(|end| (end * 100.0).round())
    }

    #[test]
    fn repeating_a_task_that_always_does_the_same_adds_no_certainty() {
        let seven_of_ten = [[1.0; 7].as_slice(), &[0.0; 3]].concat();
        for samples in [10, 1000] {
            assert_eq!(rounded(rate_interval(&seven_of_ten, samples)), [40.0, 89.0]);
            assert_eq!(rounded(rate_interval(&[0.0; 10], samples)), [0.0, 28.0]);
        }
        assert_eq!(rounded(rate_interval(&[0.5; 10], 100)), [40.0, 60.0]);
    }

    #[test]
    fn a_few_wins_prove_nothing_and_many_do() {
        assert!(difference_interval(&[1.0; 2])[0] < 0.0 && difference_interval(&[1.0; 8])[0] > 0.0);
        assert_eq!(rounded(difference_interval(&[0.0; 30])), [-9.0, 9.0]);
    }
}
