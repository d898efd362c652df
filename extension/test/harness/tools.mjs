// Other people's programs. Each is the one that its variable names, or else conda-forge's, which needs `micromamba`.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "ibeam-tools");

export const codeServer = () => process.env.CODE_SERVER || join(fetched("code-server", "4.114.0"), "code-server");

export const temporal = () => process.env.TEMPORAL || join(fetched("temporalio-cli", "1.7.0"), "temporal");

/** The folder of the package's programs. */
function fetched(name, version) {
  const prefix = join(cache, `${name}-${version}`);
  const done = join(prefix, ".installed");
  if (!existsSync(done)) {
    rmSync(prefix, { recursive: true, force: true });
    const create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", prefix];
    execFileSync("micromamba", [...create, `${name}=${version}`]);
    writeFileSync(done, "");
  }
  return join(prefix, "bin");
}
