"""Words and phrases that look like names and are not, or not always."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _phrases(text: str) -> frozenset[str]:
    return frozenset(phrase.strip() for phrase in text.split(","))


# Given names that are also models, methods and tools.
TERMS_AND_NAMES = _words("""
    ada adam bert bart elmo ernie mel mae lora cora coco dino julia claude alexa max pascal darwin
    kelvin newton maya
""")
# Ordinary words that are given names too. They count only beside a surname or with a capital.
WORDS_AND_NAMES = TERMS_AND_NAMES | _words("""
    amber angel april august autumn ben bill chase crystal dawn dean destiny diamond don drew earl
    eve faith gene grace grant guy hope hunter jack jan joy june lance mark may melody miles olive
    pat pearl penny ray robin rod rose sandy sue summer violet will daisy lily iris ivy holly hazel
    heather jasmine poppy ruby jade ginger basil rosemary sage jay martin drake colt teddy tabby
    mason cooper carol frank bob rob nick chuck dolly jean jeans mercedes lincoln luna stella aurora
    victoria georgia virginia carolina dakota montana austin denver phoenix sydney florence
    charlotte madison orlando chelsea brooklyn jordan chad israel geneva valencia sofia adelaide
    regina alberta savannah cleveland santiago salvador christian roman xavier marina sierra
""")

# Never names on their own.
TERMS = _words("""
    january february march july september october november december feb mar apr jun jul aug sep sept
    oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur
    fri sat christmas easter halloween god lord santa tesla nova paris london india kenya dallas
    houston washington america china asia africa europe france germany german england ireland
    holland italy spain canada english french berlin boston york milan roma texas indiana arizona
    nevada alaska conv relu gelu selu elu silu mish gemm matmul mat mul div sqrt erf tanh sigmoid
    softmax argmax concat unsqueeze squeeze reshape transpose resize norm bn ln mlp attn ffn proj fc
    lin dense embed encoder decoder logits logit pooler avg val eval init config param params num
    idx img tensor onnx torch pytorch keras jax numpy pandas sklearn cuda cudnn triton nvidia jetson
    orin ampere turing volta hopper blackwell maxwell kepler grad electra llama alpaca vicuna
    mistral gemini falcon swin vit yolo voc kitti mnist cifar imagenet resnet inception adagrad
    adamw nadam nesterov kaiming glorot lecun gauss gaussian bernoulli poisson dirichlet laplace
    fourier hann hamming huber jaccard dice sobel canny gabor haar hough otsu kalman markov bayes
    euler hessian jacobian lasso kullback leibler pearson spearman wasserstein levenshtein hadamard
    cholesky frobenius gini python java linux ubuntu debian fedora docker kafka redis mongo apache
    nginx mozilla android chrome safari firefox jenkins django flask conda json yaml xml csv http
    https api url uri utf ascii src dst tmp lib bin dev env usr var opt etc std str int bool len dim
    info debug warn auth admin repo meta alpha beta gamma delta sigma theta lambda omega zeta eta
    lorem ipsum foo bar baz nan null todo misc temp demo intro stat stats sim gen pre pro mse iou
    roi ema lat lon lng ner pos neg seg cls reg det rec del dat ide ima isa tia lol lmao omg wtf
    haha yeah okay nah bro dude gonna elif ceil doc eos bos pad unk sku qty lite mini maxi wanna
    dont cant ive im thx pls bae aka upsample tuple dict enum unix
    github gitlab embedding embeddings downsample layernorm prelayernorm batchnorm groupnorm rmsnorm
""")

# After a name, these make it a breed, a place, a firm, a disease or a method.
THINGS_NAMED_AFTER = _words("""
    terrier hound foxhound coonhound setter spaniel retriever collie sheepdog shepherd dog corgi
    pinscher mastiff schnauzer poodle husky cat apple pear monster dragon crab lobster terriers
    ltd inc llc llp plc gmbh ag corp corporation co company group holdings partners associates sons
    bank foundation institute university college school academy hospital clinic center centre
    museum library hall theatre theater stadium arena airport station hotel cafe café restaurant
    bakery pizza bar grill store shop market pharmacy salon motors orchestra band award prize act
    street avenue road boulevard square park bridge river lake island islands bay beach county city
    valley falls springs mountain mountains
    disease syndrome lymphoma sarcoma palsy sign score scale test catheter criteria procedure
    classification stain cells cell virus tumor tumour fracture maneuver reflex
    optimizer optimiser initializer initialization init uniform normal loss distance divergence
    filter kernel transform distribution algorithm method theorem equation law process coefficient
    correlation entropy window index matrix model network dataset license licence et
""")
COMPANY_FORMS = _words("ltd inc llc llp plc gmbh corp")
PLACES_BEFORE = _words("saint st san santa sao são lake mount mt fort port cape new los las el")

# Brands, breeds and methods that bear a full name.
PHRASES = _phrases("""
    granny smith, dandie dinmont, jack russell, kerry blue, king charles, shih tzu, monte carlo,
    calvin klein, ralph lauren, tommy hilfiger, hugo boss, michael kors, louis vuitton, kate spade,
    marc jacobs, christian dior, giorgio armani, saint laurent, estee lauder, estée lauder,
    john deere, john lewis, tim hortons, harley davidson, aston martin, alfa romeo, mercedes benz,
    rolls royce, jack daniels, johnnie walker, jim beam, ben jerry, ray ban, levi strauss,
    morgan stanley, goldman sachs, wells fargo, charles schwab, johns hopkins, eli lilly,
    walt disney, dow jones, fannie mae, freddie mac, earl grey, bloody mary, dr pepper, dr martens,
    sierra leone, sri lanka, costa rica, burkina faso, hong kong, addis ababa, kuala lumpur,
    kaplan meier, mann whitney, epstein barr, cheyne stokes, guillain barre, smith waterman
""")

TITLES = _words("mr mrs ms miss mx dr prof sir madam herr frau mme señor señora")
PARTICLES = _words("de del della di da dos du la le van der den von bin ibn al el ter ten")
# One of these shows that a line is a sentence, and not a label or an entry in a list.
SENTENCE_WORDS = _words("""
    the a an is are was were be been has have had do does did will would can could should it they
    them their to of in on at for with by from and or but that this what not than we us our
    where when how why so very if as about here there like just
""")
# One of these shows that the sentence is about people.
PERSONAL_WORDS = _words("""
    i am you he she me him her my your his who said says hi hello hey dear thanks thank please
    regards sincerely ask tell meet met told asked named wrote born died lives married
""")
# Where these outnumber the English words above, the lists do not know the ordinary words.
FOREIGN_WORDS = _words("""
    der die das und ist nicht ein eine einen mit von für auf dem den zu sich wird sind auch bei im
    le les des du une est et dans pour qui que pas sur avec au el los las una es en por para con
    del se su il di che non per het een niet zijn sie ihr ihre kein keine wir ich wenn oder aber
    werden wurde kann nach über
""")
ONLY_ENGLISH = (SENTENCE_WORDS | PERSONAL_WORDS) - _words("a an in on am was me he has will")
# Ordinary words that make a name together, in any case.
SHORT_NAMES = _words("mark bill jack ben adam grace frank bob")
COMMONEST_SURNAMES = _words("brown white young king hall green wood baker cook hill bell gray ward")
# Romanised Chinese, Korean and Vietnamese surnames, some of which are ordinary words too.
PINYIN_SURNAMES = _words("""
    wang li zhang liu chen yang huang zhao wu zhou xu zhu hu guo gao luo zheng liang xie tang deng
    feng cao peng zeng xiao tian dong yuan cai jiang cheng wei shen yao cui zhong liao jia qiu xiong
    qin xue zou lin sun ma han jin dai xia fang kang meng hao shao qian kim choi nguyen pham
""")
