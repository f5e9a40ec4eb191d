//! Telling whether `mpirun` or `srun` started this process.

use warpsmith_runtime::{Error, Result};

/// The number of processes that a launcher started, if one did.
pub(super) fn processes(variable: impl Fn(&str) -> Option<String>) -> Option<usize> {
    let number = |name| variable(name)?.parse::<usize>().ok();
    // A step of one task is how people get a shell on a node.
    let slurm = || number("SLURM_STEP_NUM_TASKS").filter(|&tasks| tasks > 1);
    number("OMPI_COMM_WORLD_SIZE").or_else(|| number("PMI_SIZE")).or_else(slurm)
}

/// Fails unless MPI, if it is built in, joined as many processes. Each would else run alone unawares.
pub(super) fn check_joined(launched: usize, joined: Option<usize>) -> Result {
    match joined {
        Some(joined) if joined == launched => Ok(()),
        Some(joined) => Err(Error::Unavailable(format!(
            "the launcher started {launched} processes, but MPI joined {joined}; \
             use the launcher of the MPI library that this was built with"
        ))),
        None => Err(Error::Unavailable(
            "this build has no MPI, so it cannot run under mpirun or srun; \
             build it with `--features mpi`, or start it without a launcher"
                .into(),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_launchers_but_not_a_shell_that_slurm_gave() {
        let with = |set: &str, value: &str| processes(|name| (name == set).then(|| value.into()));
        assert_eq!(with("OMPI_COMM_WORLD_SIZE", "1"), Some(1));
        assert_eq!(with("PMI_SIZE", "4"), Some(4));
        assert_eq!(with("SLURM_STEP_NUM_TASKS", "2"), Some(2));
        assert_eq!(with("SLURM_STEP_NUM_TASKS", "1"), None);
        assert_eq!(with("SLURM_NTASKS", "8"), None);
    }

    #[test]
    fn refuses_a_launcher_without_mpi_or_with_another_one() {
        assert!(check_joined(2, None).unwrap_err().to_string().contains("--features mpi"));
        assert!(check_joined(2, Some(1)).unwrap_err().to_string().contains("MPI joined 1"));
        assert!(check_joined(2, Some(2)).is_ok());
    }
}
