/* Puts the code that only the command line or the catalog roles run behind the rest. Linux maps code in large pieces, so
   whatever is mixed in with a controller's counts towards its memory. A crate is named as in a mangled symbol: after
   an underscore and the length of its name. A test in src/image.rs fails if no crate has that name. */
SECTIONS {
  .text.start_up : {
    *(.text.*_12clap_builder*)
    *(.text.*kube_client*6config*)
  }
  .text.commands : {
    *(.text.*_7olm_cli* .text.*_10olm_bundle* .text.*_11olm_install* .text.*_11olm_catalog* .text.*_11olm_resolve*)
    *(.text.*_18olm_install_client* .text.*_10olm_images*)
    *(.text.*_17olm_catalog_tools*)
    *(.text.*_15container_image* .text.*_7reqwest* .text.*_13image_builder* .text.*_8oci_spec* .text.*_17docker_credential*)
    *(.text.*_8schemars* .text.*_13jsonpath_rust* .text.*_4pest* .text.*_3cel* .text.*_10antlr4rust* .text.*_2h2* .text.*_3zip*)
    *(.text.*_13clap_complete* .text.*_9indicatif* .text.*_6chrono* .text.*_7globset* .text.*_17annotate_snippets* .text.*_11encoding_rs*)
    /* C code, and the standard library's backtraces. */
    *(.text.*ZSTD* .text.*addr2line* .text.*5gimli*)
  }
  .text.catalog_roles : {
    *(.text.*_27olm_subscription_controller* .text.*_11olm_sources* .text.*_18olm_package_server*)
    *(.text.*_21olm_subscription_plan* .text.*olm_operator*7helpers* .text.*_5tonic*)
  }
  .text.yaml : {
    *(.text.*_13olm_documents* .text.*_12serde_saphyr* .text.*_13granit_parser*)
  }
} INSERT AFTER .text;
