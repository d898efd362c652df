//! One sample: the agent's turns, and then the check.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures::FutureExt;
use ibeam_client::conversation::{
    ConversationId, Instruction, Session, Stopped, Transcript, is_servers_fault,
};
use ibeam_protocol::agent::{Ending, Wishes, record};
use ibeam_runs::blocking;

use crate::checkout::Checkout;
use crate::witness::Witness;
use crate::{Conditions, Harness, Sample, Task};

pub(crate) struct Attempt {
    pub sample: Sample,
    pub log: String,
    /// The provider turned the last request down, as it does for a wrong `api` or too long a prompt.
    pub was_refused: bool,
}

impl Harness {
    /// Fails if the fault is not the agent's, so that an outage never counts against a model.
    pub(crate) async fn attempt(
        &self,
        task: &Arc<Task>,
        number: u32,
        conditions: &Conditions,
    ) -> anyhow::Result<Attempt> {
        let (this, own) = (self.clone(), task.clone());
        let (shell, checkout) = blocking(move || {
            let checkout = Checkout::new(&this, &own)?;
            Ok((checkout.agents_shell()?, checkout))
        })
        .await?;
        let (project, witness) = (&checkout.project, Arc::new(Witness::new(self.frontend.clone())));
        let connected = project.connect(self.server.clone()).await?;
        // Whole, so that no sample depends on how far indexing had got.
        let indexed = self.stop.run_until_cancelled(connected.1.index(true, &*witness)).await;
        indexed.context("interrupted")??;
        let mut session = Session::new(project.clone(), connected, witness.clone(), true);
        session.conventions = Arc::new(project.conventions(witness.clone()).without_programs());
        session.shell = Arc::new(shell);

        let id = ConversationId::new()?;
        let ending = self.converse(&session, &id, task, conditions, &witness).await;
        let (took, transcript) = (witness.elapsed(), project.conversation_or_new(&id));
        session.close().await;
        self.ensure_going()?;
        let (transcript, error) = (transcript?, ending?);
        let was_refused = error.is_some() && was_refused(&transcript);

        let checked = blocking(move || checkout.check()).await?;
        let (counted, mut log) = witness.take();
        log.extend(error.iter().map(|error| format!("\n# The run stopped\n{error}\n")));
        let verdict = if checked.passed { "passed" } else { "failed" };
        log += &format!("\n# The check {verdict}\n{}", checked.output);
        let sample = Sample {
            task: task.name.clone(),
            fingerprint: task.fingerprint.clone(),
            number,
            passed: checked.passed,
            error,
            prompt_version: prompt_version(&transcript),
            ttlt_ms: took.as_millis() as u64,
            ..counted
        };
        Ok(Attempt { sample, log, was_refused })
    }

    /// Returns why the agent stopped early, if it did.
    async fn converse(
        &self,
        session: &Session,
        id: &ConversationId,
        task: &Task,
        conditions: &Conditions,
        witness: &Witness,
    ) -> anyhow::Result<Option<String>> {
        let Conditions { model, temperature } = conditions.clone();
        let wishes = Wishes { model: model.unwrap_or_default(), temperature, ..Wishes::default() };
        let seconds = task.terms.timeout_s.get();
        let limit = Duration::from_secs(seconds.into());
        for text in [&task.terms.instruction].into_iter().chain(&task.terms.follow_ups) {
            witness.note(&format!("\n# The user\n{text}\n\n"));
            let transcript = session.project.conversation_or_new(id)?;
            let instruction = Some(Instruction { text: text.clone(), ..Instruction::default() });
            let over = self.stop.run_until_cancelled(witness.outlasts(limit)).map(drop);
            let run = session.run(transcript, instruction, wishes.clone(), Instant::now(), over);
            let Err(error) = run.await else { continue };
            if witness.elapsed() >= limit {
                return Ok(Some(format!("it ran past its limit of {seconds} s")));
            }
            let Stopped { cause, .. } = error.downcast()?;
            return if is_servers_fault(&cause) {
                Err(cause)
            } else {
                Ok(Some(format!("{cause:#}")))
            };
        }
        Ok(None)
    }
}

fn was_refused(transcript: &Transcript) -> bool {
    let call = transcript.latest_trace().and_then(|trace| trace.model_calls.last());
    call.and_then(|call| call.attempts.last()).is_some_and(|it| it.ending() == Ending::Failed)
}

fn prompt_version(transcript: &Transcript) -> String {
    let version = transcript.records().find_map(|record| match record {
        record::Kind::Setup(setup) => Some(setup.prompt_version.clone()),
        _ => None,
    });
    version.unwrap_or_default()
}
