use crate::context::Context;
use crate::failure::{Failure, Outcome};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(super) async fn run(self, _context: &Context) -> Outcome {
        Err(Failure::usage("this command is not available yet"))
    }
}
