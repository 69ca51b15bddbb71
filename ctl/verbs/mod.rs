use crate::context::Context;
use crate::failure::Outcome;
pub use add::explain_slip;

/// Each verb is a module with its `Args`, whose comment is its help, and a `run`.
macro_rules! verbs {
    ($($variant:ident $module:ident),* $(,)?) => {
        #[derive(clap::Subcommand)]
        pub enum Verb {
            $($variant(Box<$module::Args>)),*
        }

        impl Verb {
            pub fn run(self, context: &Context) -> Outcome {
                match self {
                    $(Verb::$variant(arguments) => $module::run(context, *arguments)),*
                }
            }
        }
    };
}

/// The verbs that go on running. They are tried first, which spares them the time and the memory that
/// describing all the others takes.
#[derive(clap::Parser)]
pub enum Resident {
    Connect(connect::Args),
    Daemon(daemon::Args),
}

impl Resident {
    pub fn run(self, context: &Context) -> Outcome {
        match self {
            Resident::Connect(arguments) => connect::run(context, arguments),
            Resident::Daemon(arguments) => daemon::run(context, arguments),
        }
    }
}

mod add;
mod allow;
mod approve;
mod audit;
mod block;
mod call;
mod completions;
mod connect;
mod daemon;
mod diff;
mod disable;
mod doctor;
mod enable;
mod export;
mod import;
mod install;
mod list;
mod login;
mod logs;
mod profile;
mod remove;
mod restart;
mod revoke;
mod rollback;
mod roots;
mod secret;
mod setup;
mod show;
mod shutdown;
mod status;
mod token;
mod tools;
mod top;
mod uninstall;
mod update;
mod verify;
mod why;

verbs![
    Setup setup, Add add, List list, Show show, Tools tools, Call call,
    Verify verify, Diff diff, Approve approve, Block block, Update update, Rollback rollback,
    Why why, Allow allow, Revoke revoke, Secret secret, Login login,
    Enable enable, Disable disable, Remove remove, Profile profile,
    Import import, Export export, Install install, Uninstall uninstall,
    Doctor doctor, Status status, Top top, Audit audit, Logs logs, Restart restart,
    Connect connect, Token token, Daemon daemon, Shutdown shutdown,
    Roots roots, Completions completions,
];
