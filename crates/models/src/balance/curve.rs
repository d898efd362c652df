//! A duration as a function of a request's size and a deployment's load, learned as it drifts.
//!
//! This is a Kalman filter over the logarithm of the duration. Its first coefficient is the general
//! level, which may move quickly, and the others are slopes, which move slowly. It also learns how
//! noisy its samples are, which is why no threshold for "slow" has to be set anywhere.

use tokio::time::Instant;

/// The variance that the level gains with each sample, as a share of the noise's.
const DRIFT_PER_SAMPLE: f64 = 0.01;
/// After an hour without a sample, the level is uncertain by a factor of three.
const DRIFT_PER_SECOND: f64 = 1.0 / 3000.0;
/// What was learned of the slopes fades over this many seconds.
const SLOPE_MEMORY: f64 = 1200.0;
const SLOPE_SPREAD: f64 = 0.35;
const FIRST_NOISE: f64 = 0.3 * 0.3;
const LEAST_NOISE: f64 = 0.03 * 0.03;
/// In variances: three standard deviations.
const OUTLIER: f64 = 9.0;

pub struct Curve<const N: usize> {
    prior: [f64; N],
    mean: [f64; N],
    covariance: [[f64; N]; N],
    noise: f64,
    samples: u32,
    /// The last sample's error if it was an outlier, and else zero.
    last_outlier: f64,
    updated: Option<Instant>,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    /// The standard deviation.
    pub spread: f64,
}

impl<const N: usize> Curve<N> {
    /// The first feature of every sample must be 1.
    pub fn new(prior: [f64; N]) -> Self {
        let mut covariance = [[0.0; N]; N];
        for (index, row) in covariance.iter_mut().enumerate() {
            row[index] = if index == 0 { 9.0 } else { SLOPE_SPREAD * SLOPE_SPREAD };
        }
        let noise = FIRST_NOISE;
        Self { prior, mean: prior, covariance, noise, samples: 0, last_outlier: 0.0, updated: None }
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    pub fn mean(&self, features: &[f64; N]) -> f64 {
        dot(&self.mean, features)
    }

    /// What the next sample should be.
    pub fn predict(&self, features: &[f64; N], now: Instant) -> Estimate {
        let doubt = dot(&self.covariance.map(|row| dot(&row, features)), features);
        let spread = (doubt + self.staleness(now).powi(2) + self.noise).sqrt();
        Estimate { mean: self.mean(features), spread }
    }

    /// How far the level may have moved since the last sample.
    pub fn staleness(&self, now: Instant) -> f64 {
        (self.idle_seconds(now) * DRIFT_PER_SECOND).sqrt().min(3.0)
    }

    pub fn slope(&self, index: usize) -> Estimate {
        Estimate { mean: self.mean[index], spread: self.covariance[index][index].sqrt() }
    }

    pub fn learn(&mut self, features: &[f64; N], sample: f64, now: Instant) {
        self.drift(now);
        let error = sample - self.mean(features);
        // One outlier is noise, but two on the same side are a change.
        if error * self.last_outlier > 0.0 {
            self.covariance[0][0] += (error * self.last_outlier).min(error * error) / 8.0;
        }
        let reach = self.covariance.map(|row| dot(&row, features));
        let expected = dot(&reach, features) + self.noise;
        let surprise = error * error / expected;
        self.last_outlier = if surprise > OUTLIER { error } else { 0.0 };

        let variance = expected * (surprise / OUTLIER).max(1.0);
        for (index, row) in self.covariance.iter_mut().enumerate() {
            let gain = reach[index] / variance;
            self.mean[index] += gain * error;
            row.iter_mut().zip(&reach).for_each(|(cell, reach)| *cell -= gain * reach);
        }
        // A sample that the curve could not foresee says little about the noise.
        let weight = (1.0 / f64::from(self.samples + 3)).max(0.02) * (self.noise / expected);
        self.noise = (self.noise * (1.0 + weight * (surprise.min(OUTLIER) - 1.0))).max(LEAST_NOISE);
        self.samples = (self.samples + 1).min(1 << 30);
    }

    fn drift(&mut self, now: Instant) {
        self.covariance[0][0] += self.staleness(now).powi(2) + self.noise * DRIFT_PER_SAMPLE;
        // An idle night is no evidence against a slope.
        let kept = 1.0 - (self.idle_seconds(now) / SLOPE_MEMORY).min(0.01);
        for index in 1..N {
            self.mean[index] = self.prior[index] + (self.mean[index] - self.prior[index]) * kept;
            for other in 0..N {
                self.covariance[index][other] *= kept;
                self.covariance[other][index] *= kept;
            }
            self.covariance[index][index] += (1.0 - kept * kept) * SLOPE_SPREAD * SLOPE_SPREAD;
        }
        self.updated = Some(now);
    }

    fn idle_seconds(&self, now: Instant) -> f64 {
        self.updated.map_or(0.0, |then| (now - then).as_secs_f64())
    }
}

impl Estimate {
    /// Of an error, before any has been seen.
    pub const VAGUE: Self = Self { mean: 0.0, spread: 0.5 };

    /// Keeps this close to the last few samples.
    pub fn follow(&mut self, sample: f64, least_spread: f64) {
        let miss = sample - self.mean;
        self.mean += 0.4 * miss;
        self.spread = (0.7 * self.spread + 0.3 * miss.abs()).max(least_spread);
    }

    /// Student's t with four degrees of freedom, since latencies have heavy tails.
    pub fn density(self, sample: f64) -> f64 {
        let tail = 1.0 + ((sample - self.mean) / self.spread).powi(2) / 4.0;
        0.375 / (self.spread * tail * tail * tail.sqrt())
    }
}

/// Writes the logarithm of `value` as a sum of pieces that each span a factor of `step`, so that
/// each range can have its own slope. The last piece takes all that is left.
pub fn split_logarithm(value: f64, step: f64, pieces: &mut [f64]) {
    let (mut left, width) = (value.max(1.0).ln(), step.ln());
    let Some((last, first)) = pieces.split_last_mut() else { return };
    for piece in first {
        *piece = left.min(width);
        left -= *piece;
    }
    *last = left;
}

fn dot<const N: usize>(left: &[f64; N], right: &[f64; N]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
