mod files;
mod real;
mod registry;
mod signers;
