import { usePlugins } from "../api/routes";
import { Code } from "../ui/Code";
import { Problem } from "../ui/Problem";

/** The plugins, of all or of those named, whose latest change foundry dev could not load. */
export function BuildErrors({ only }: { only?: string[] }) {
  const broken = usePlugins().data?.plugins.filter((p) => p.buildError && (!only || only.includes(p.name))) ?? [];
  return (
    <>
      {broken.map((p) => (
        <Problem key={p.name} error={`The latest change to ${p.name} cannot be loaded, so its last good build is serving.`}>
          <Code what="the error" text={p.buildError} verbatim />
        </Problem>
      ))}
    </>
  );
}
