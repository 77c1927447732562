//! Saving a step's outputs beside a stack. The offline tests have the rest.

use crate::world::{World, read};

const SETTINGS: &str = "[[setup]]\nname = 'packages'\nrun = 'mkdir modules && echo $$ > modules/run'\n\
                        inputs = ['infra.toml']\noutputs = ['modules']\n";

#[test]
#[ignore = "slow: makes a template, and starts from it"]
fn outputs_are_saved_as_the_step_left_them_whatever_a_service_does() {
    for mount in [".:/app", ".:/app:ro"] {
        let compose = format!(
            "services:\n  app:\n    image: berth-example/base\n    init: true\n    \
             stop_grace_period: 0s\n    volumes: ['{mount}']\n    \
             command: [sh, -c, 'touch /app/modules/by-$$HOSTNAME; exec sleep 600']\n"
        );
        let files =
            [("compose.yaml", &*compose), ("infra.toml", SETTINGS), (".gitignore", "modules/")];
        let world = World::new(&files);
        let [first, second] =
            ["first", "second"].map(|name| world.sandbox(name).dir.join("modules"));

        assert_eq!(read(second.join("run")), read(first.join("run")), "{mount}");
        for file in first.read_dir().unwrap().map(|entry| entry.unwrap().file_name()) {
            assert!(file == "run" || !second.join(&file).exists(), "{file:?}");
        }
    }
}
