/* Puts the code that only the command line or the catalog roles run behind the rest. Linux maps code in large pieces, so
   whatever is mixed in with a controller's counts towards its memory. A name that matches nothing does no harm. */
SECTIONS {
  .text.start_up : {
    *(.text.*clap_builder* .text.*kube_client*6config*)
  }
  .text.commands : {
    *(.text.*olm_cli* .text.*olm_bundle* .text.*olm_install* .text.*olm_catalog* .text.*olm_resolve*)
    *(.text.*container_image* .text.*reqwest* .text.*oci_* .text.*docker_credential* .text.*ZSTD* .text.*_3zip*)
    *(.text.*schemars* .text.*jsonpath_rust* .text.*_4pest* .text.*_3cel* .text.*chrono* .text.*antlr4rust* .text.*_2h2*)
    *(.text.*clap_complete* .text.*indicatif* .text.*globset* .text.*annotate_snippets* .text.*encoding_rs*)
    *(.text.*addr2line* .text.*_5gimli*)
  }
  .text.catalog_roles : {
    *(.text.*olm_subscription_controller* .text.*olm_sources* .text.*package_server* .text.*olm_operator*7helpers* .text.*_5tonic*)
  }
  .text.yaml : {
    *(.text.*olm_documents* .text.*serde_saphyr* .text.*granit_parser*)
  }
} INSERT AFTER .text;
