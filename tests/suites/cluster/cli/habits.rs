//! What holds for every subcommand.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::{Sandbox, free_address, olm, paths};

use super::{BAD_BUNDLE, FAILED, Run, example};

fn run(args: &[&str]) -> Result<Run> {
    Ok(Command::new(paths::binary("olm-operator")?).args(args).env("KUBECONFIG", "/nonexistent").output()?.into())
}

#[test]
fn check_needs_no_cluster_and_prints_bundle_text_as_text() -> Result<()> {
    run(&["check", "--strict", &example("0.1.0"), &example("0.2.0")])?.ends(0, &["hello-operator 0.2.0"]);

    let sandbox = Sandbox::new("check")?;
    let csv = olm::csv("app", "1.0.0").set("/spec/\u{1b}[2J", json!(1));
    let file = sandbox.write("csv.json", format!("{:#}", csv.body))?.display().to_string();
    let text =
        run(&["check", &file])?.ends(BAD_BUNDLE, &[r"spec.\u{1b}[2J is not a known field", "is not in the bundle"]);
    assert!(!text.text.contains('\u{1b}'), "{:?}", text.text);

    let report: Value = serde_json::from_str(&run(&["check", "-o", "json", &file])?.ends(BAD_BUNDLE, &[]).stdout)?;
    let first = &report["findings"][0];
    assert_eq!([&first["file"], &first["line"], &first["severity"]], [&json!(file), &json!(8), &json!("warning")]);
    Ok(())
}

#[test]
fn a_cluster_that_cannot_be_used_gets_one_clear_message() -> Result<()> {
    let sandbox = Sandbox::new("unreachable")?;
    let address = free_address()?;
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{address}")}}],
        "contexts": [{"name": "down", "context": {"cluster": "c"}}],
    });
    let file = sandbox.write("kubeconfig", kubeconfig.to_string())?.display().to_string();
    run(&["status", "--kubeconfig", &file, "--context", "down"])?.ends(FAILED, &[&address.to_string(), "refused"]);
    run(&["status", "--kubeconfig", &file, "--context", "typo"])?.ends(FAILED, &["kubeconfig", "typo"]);
    run(&["--kubeconfig", &file, "--context=down", "status"])?.ends(FAILED, &[&address.to_string(), "refused"]);
    run(&["install", "no-such-folder"])?.ends(BAD_BUNDLE, &["cannot read no-such-folder"]);
    run(&["install", &example("0.1.0"), "--timeout", "soon"])?.ends(2, &["--timeout"]);
    Ok(())
}

#[test]
fn a_broken_kubeconfig_in_a_pod_does_not_lead_to_the_pods_own_cluster() -> Result<()> {
    let sandbox = Sandbox::new("in-pod")?;
    let address = free_address()?;
    std::fs::create_dir(sandbox.dir().join(".kube"))?;
    let broken = sandbox.write(".kube/config", "clusters: [")?;
    for by_variable in [true, false] {
        let mut command = Command::new(paths::binary("olm-operator")?);
        command.args(["uninstall", "app"]).env_clear().envs(by_variable.then_some(("KUBECONFIG", &broken)));
        command.env("HOME", sandbox.dir()).env("KUBERNETES_SERVICE_HOST", address.ip().to_string());
        command.env("KUBERNETES_SERVICE_PORT", address.port().to_string());
        let run = Run::from(command.output()?).ends(FAILED, &[&broken.display().to_string()]);
        assert!(!run.text.contains("in-cluster") && !run.text.contains("pod's"), "{}", run.text);
    }
    Ok(())
}

#[test]
fn output_that_cannot_be_written_is_a_failure() -> Result<()> {
    let full = std::fs::File::options().write(true).open("/dev/full")?;
    let output = Command::new(paths::binary("olm-operator")?).arg("crds").stdout(full).output()?;
    Run::from(output).ends(FAILED, &["cannot write the output", "No space left"]);
    Ok(())
}

#[test]
fn it_answers_as_a_kubectl_plugin() -> Result<()> {
    let sandbox = Sandbox::new("plugin")?;
    let plugin = sandbox.dir().join("kubectl-olm");
    std::os::unix::fs::symlink(paths::binary("olm-operator")?, &plugin)?;
    let run =
        |args: &[&str]| Command::new(&plugin).args(args).env("KUBECONFIG", "/nonexistent").output().map(Run::from);
    run(&[])?.ends(2, &["install", "status"]);
    run(&["completions", "bash"])?.ends(0, &["kubectl-olm", "OLM_COMPLETE"]);
    let mut tab = Command::new(&plugin);
    tab.args(["--", "kubectl-olm", "install", "--wat"]).env("OLM_COMPLETE", "fish");
    Run::from(tab.output()?).ends(0, &["--watch-namespaces"]);
    for subcommand in ["install", "uninstall", "status", "check", "crds", "completions"] {
        run(&[subcommand, "--help"])?.ends(0, &["Example"]);
    }
    Ok(())
}
