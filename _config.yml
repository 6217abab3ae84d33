title: Risk under distribution shift
author: the oodrisk authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, ".*", book/_benchmarks, lib, tests, tools, "**.ipynb_checkpoints"]

# Put the repository's GitHub address here to turn on the button that leads to the source.
repository:
  url: ""
  branch: main

execute:
  execute_notebooks: "off" # the Makefile executes the chapters, in parallel

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

sphinx:
  recursive_update: true
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.autosummary, sphinx.ext.napoleon, sphinx.ext.mathjax, sphinx-mathjax-offline]
  local_extensions:
    numbered_search: book/_ext
    reference_pages: book/_ext
    site_extension: book/_ext
  config:
    add_module_names: false
    autodoc_member_order: bysource
    autodoc_mock_imports: [mlxtend, timm, torch, torchvision, transformers, ultralytics] # `make site` has none
    autodoc_typehints: none
    autosummary_generate: false
    bibtex_reference_style: author_year
    copybutton_exclude: .linenos, .gp, .go # prompts and printed output
    copybutton_selector: "div:not(.output, .highlight-text) > div.highlight pre"
    default_role: py:obj # so that `name` in a docstring is code, and a link if it has an entry
    html_css_files: [book.css, print.css]
    html_js_files: [book.js]
    html_favicon: book/_static/icon.svg
    html_scaled_image_link: false
    html_static_path: [book/_static]
    html_theme_options:
      navbar_persistent: [] # without it, search appears twice and the phone menu is dead
    mathjax3_config:
      options: {menuOptions: {settings: {inTabOrder: false}}}
      tex: {packages: {"[-]": [noundefined]}} # so that a test can find an undefined macro
    myst_heading_anchors: 3
    napoleon_custom_sections: [[Attributes, params_style]]  # which lets several names share an entry
    napoleon_use_param: false
    napoleon_use_rtype: false
    nb_code_prompt_hide: Hide code
    nb_code_prompt_show: Show code
    nb_render_markdown_format: myst
    suppress_warnings: [myst.domains]
    toc_object_entries_show_parents: hide
