//! Carries a compiled script to another machine, which needs no toolchain.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;

use pineforge_base::error::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::CompiledProgram;
use super::cache::{self, Cache, cannot_write};
use super::toolchain::{Toolchain, has_x86_64_v3};

/// Describes a compiled script whose bytes are sent to another machine.
#[derive(Serialize, Deserialize)]
pub struct PortableProgram {
    name: String,
    system: String,
    needs_x86_64_v3: bool,
}

impl PortableProgram {
    /// Describes and reads `program`, which must have been compiled on this machine.
    pub fn of(program: &CompiledProgram) -> Result<(Self, Vec<u8>)> {
        let needs_x86_64_v3 = Toolchain::find(&Cache::open()?)?.builds_for_x86_64_v3();
        let bytes = fs::read(&program.path).map_err(|error| Error::unreadable(&program.path, error))?;
        Ok((Self { name: program.name.clone(), system: system(), needs_x86_64_v3 }, bytes))
    }

    /// Puts the program in this machine's cache, unless it is there.
    pub fn install(&self, bytes: &[u8]) -> Result<CompiledProgram> {
        self.check(&system(), has_x86_64_v3())?;
        let cache = Cache::open()?;
        let path = cache.programs().join(format!("{}{EXE_SUFFIX}", self.name));
        if !cache::mark_used(&path) {
            let scratch = cache.scratch()?;
            let staged = scratch.path().join("program");
            fs::write(&staged, bytes).map_err(cannot_write(&staged))?;
            #[cfg(unix)]
            fs::set_permissions(&staged, std::os::unix::fs::PermissionsExt::from_mode(0o755))
                .map_err(cannot_write(&staged))?;
            super::put_in_place(&staged, &path)?;
            cache.trim();
        }
        Ok(CompiledProgram { path, name: self.name.clone() })
    }

    /// Refuses a machine whose system or processor cannot run the program.
    fn check(&self, system: &str, has_x86_64_v3: bool) -> Result<()> {
        let refuse = |message: String| Error::new(ErrorKind::Build, "machine_unfit", message);
        if system != self.system {
            return Err(refuse(format!("the script was compiled for {}, and this is {system}", self.system))
                .hint(format!("compile it on {system}")));
        }
        if self.needs_x86_64_v3 && !has_x86_64_v3 {
            return Err(refuse(
                "the script was compiled for x86-64-v3 (AVX2), which this processor lacks".into(),
            )
            .hint("compile it with the environment variable PINEFORGE_CPU=baseline"));
        }
        Ok(())
    }
}

fn system() -> String {
    format!("{OS} on {ARCH}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_needs_its_own_system_and_processor() {
        let built = |needs_x86_64_v3| PortableProgram {
            name: "p".into(),
            system: "linux on x86_64".into(),
            needs_x86_64_v3,
        };
        assert!(built(true).check("linux on x86_64", true).is_ok());
        assert!(built(false).check("linux on x86_64", false).is_ok());
        assert!(built(true).check("linux on x86_64", false).unwrap_err().message.contains("x86-64-v3"));
        assert!(
            built(false).check("macos on aarch64", false).unwrap_err().message.contains("macos on aarch64")
        );
    }
}
